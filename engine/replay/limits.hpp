#pragma once

// A counter in memory would start from nothing at each crash or retry, and a task could spend without end. So
// a task's `limits` are measured on its journal. A step that replays costs nothing, and is never refused.

#include <optional>

#include "engine/state/run.hpp"

namespace perdure {

// Why the step may not go, if the task has used up a limit that applies to it. `unrecorded` is what an open
// step has used so far.
std::optional<Failure> limit_reached(const Run& run, const Task& task, const StepBegan& step,
                                     const Usage& unrecorded = {});

// The usage of one answer, with its cost at the model's price.
Usage priced(Usage usage, const ModelDef& model);

double amount_of(Money money);

}  // namespace perdure
