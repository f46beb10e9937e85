#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

// Every task that depends on one of these, directly or not, in the run's order. The run must be linked.
std::vector<Task*> tasks_below(const std::vector<Task*>& tasks);
// Every task that this one depends on, directly or not, in the run's order.
std::vector<Task*> tasks_above(const Run& run, Task& task);

// Whether some task would wait for itself. Names that are not among the definitions are passed over.
bool has_cycle(const std::unordered_map<std::string_view, const TaskDef*>& defs);

}  // namespace perdure
