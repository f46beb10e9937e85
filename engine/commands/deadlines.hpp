#pragma once

// When a run next has something to do without any input. The engine has no clock, so the scheduler asks.

#include <optional>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

// When the first of its open interrupts passes its `interrupt_timeout`.
std::optional<Timestamp> next_expiry(const Run& run);
std::vector<Task*> tasks_with_overdue_interrupts(Run& run, Timestamp now);

// If all that keeps the run going is tasks that wait for a time: the first of all its deadlines.
std::optional<Timestamp> idle_until(const Run& run);

}  // namespace perdure
