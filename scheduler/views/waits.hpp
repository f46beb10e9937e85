#pragma once

#include "engine/state/run.hpp"

namespace perdure {

// Adds the task's open `waits` for times, signals and child runs, and the ids of all its `children`, if it
// has any.
void add_waits(JsonObject& task_view, const Run& run, const Task& task);

}  // namespace perdure
