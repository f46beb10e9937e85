#pragma once

// `for_each`: from a list to instances, and from their endings to their task's.

#include <string>

#include "engine/state/decision.hpp"

namespace perdure {

// "settle[T-17]".
std::string instance_id(const Task& group, std::string_view key);

// Begins a `for_each` task that may run. An empty list skips it, and one that cannot be used fails it.
void expand(Decision& decision, Task& group);

// An item with no `for_each_key` is known by its content, so one that changes passes for new and has an empty
// ledger. This sets `predecessor` for each instance that could be such a form of one that has acted.
void find_predecessors(Task& group);

// Ends one whose instances have all ended.
void conclude_group(Decision& decision, Task& group);

// Fills in its output and `instances`, which are derived and not stored again.
void gather_instances(const Task& group, TaskSnapshot& ending);

}  // namespace perdure
