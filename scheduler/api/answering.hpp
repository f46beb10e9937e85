#pragma once

#include "engine/commands/answers.hpp"
#include "scheduler/api/service.hpp"

namespace perdure {

// Records the actor's answer to one of the run's interrupts, with secrets masked. It does not carry the run
// on.
Result<void> record_answer(Service& service, LiveRun& live, const std::string& actor, InterruptAnswer answer);

// For edited arguments, as they are once they are masked.
Error secret_in_arguments(std::string_view masked);

}  // namespace perdure
