#pragma once

// What the records of a `for_each` task imply of its instances.

#include <string>

#include "engine/state/run.hpp"

namespace perdure {

// "settle[T-17]".
std::string instance_id(const Task& group, std::string_view key);

// An item with no `for_each_key` is known by its content, so one that changes passes for new and has an empty
// ledger. This sets `predecessor` for each instance that could be such a form of one that has acted.
void find_predecessors(Task& group);

// Fills in its output and `instances`, which are derived and not stored again.
void gather_instances(const Task& group, TaskSnapshot& ending);

}  // namespace perdure
