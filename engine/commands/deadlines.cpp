#include "engine/commands/deadlines.hpp"

#include <algorithm>

#include "engine/commands/lifecycle.hpp"

namespace perdure {

std::optional<Timestamp> next_expiry(const Run& run) {
  return run.expiries.empty() ? std::nullopt : std::optional(run.expiries.begin()->at);
}

std::vector<Task*> tasks_with_overdue_interrupts(Run& run, Timestamp now) {
  std::set<TaskNumber> seen;
  std::vector<Task*> tasks;
  for (const Deadline& expiry : run.expiries) {
    if (expiry.at > now) break;
    if (seen.insert(expiry.task).second) tasks.push_back(&run.task(expiry.task));
  }
  return tasks;
}

std::optional<Timestamp> idle_until(const Run& run) {
  if (run.timers.empty() || run.timers.size() != run.busy_tasks || run.state() != RunState::kRunning)
    return std::nullopt;
  return std::min({run.timers.begin()->at, next_expiry(run).value_or(Timestamp::max()),
                   deadline_of(run).value_or(Timestamp::max())});
}

}  // namespace perdure
