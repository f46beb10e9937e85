#pragma once

// When a run next has something to do without any input. The engine has no clock, so the scheduler asks.

#include <optional>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

// The first deadline that must be kept even if no process has the run: an interrupt's, a wait's, or the DAG's
// `timeout` while the run sleeps or waits for its children.
std::optional<Timestamp> next_expiry(const Run& run);
// Those with an interrupt or a wait whose deadline has passed.
std::vector<Task*> overdue_tasks(Run& run, Timestamp now);
// Deals with the first of those deadlines. Returns false if none has passed, or its task's steps are not
// loaded.
bool expire_next(Decision& decision);

// If all that keeps the run going is tasks that wait for a time: the first of all its deadlines.
std::optional<Timestamp> idle_until(const Run& run);

}  // namespace perdure
