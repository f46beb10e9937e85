#pragma once

// `mark`: a person sets a task's state.

#include <optional>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

struct MarkRequest {
  TaskState state = TaskState::kSuccess;
  std::optional<Json> output;
  std::string note;
};

// What would take a made-up output of the task for the real one, such as "task report", or "".
std::string reader_of_output(const Task& task);

// The tasks whose state is to be set: this one, or its instances that have not yet turned out well.
Result<std::vector<Task*>> plan_mark(Run& run, Task& task, const MarkRequest& request);

// The tasks must have no attempt under way, and their steps loaded.
void mark(Decision& decision, const std::vector<Task*>& tasks, const MarkRequest& request);

}  // namespace perdure
