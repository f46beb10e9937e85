#pragma once

// In a shared store, a process that has lost its lease may only have been stalled, and a call that it sent
// may still arrive. Nobody can know that such a call did not run until its timeout has passed since the run
// was taken over, which was after the old lease had ended.

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

// Whether the step was finished under another epoch than it was begun.
Result<bool> was_cut_off_by_takeover(const Store& store, const std::string& run_id, TaskNumber task,
                                     StepNumber step);

// For a call that was: refuses to hear that it did not run, until then. The steps of journals_for() its task
// must be loaded.
Result<void> check_cannot_arrive(const Run& run, const Interrupt& interrupt, Timestamp now);

}  // namespace perdure
