#pragma once

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// Refuses to hear that a call did not run for as long as it may yet arrive: in a shared store, the process
// that sent it may only have been stalled. That is until the tool's timeout has passed since its run was
// taken over, which was after the old lease had ended. The task's steps must be loaded.
Result<void> check_cannot_arrive(Runtime& runtime, const Run& run, const Interrupt& interrupt);

}  // namespace perdure
