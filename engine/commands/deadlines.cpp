#include "engine/commands/deadlines.hpp"

#include <algorithm>

#include "engine/commands/answers.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/wait_ends.hpp"

namespace perdure {

std::optional<Timestamp> next_expiry(const Run& run) {
  const std::optional<Timestamp> timeout = run.waiting || run.awaits_key() ? deadline_of(run) : std::nullopt;
  return run.expiries.empty() ? timeout : earliest(run.expiries.begin()->at, timeout);
}

std::vector<Task*> overdue_tasks(Run& run, Timestamp now) {
  std::set<TaskNumber> seen;
  std::vector<Task*> tasks;
  for (const Deadline& expiry : run.expiries) {
    if (expiry.at > now) break;
    if (seen.insert(expiry.task).second) tasks.push_back(&run.task(expiry.task));
  }
  return tasks;
}

bool expire_next(Decision& decision) {
  Run& run = decision.run;
  const std::optional<Timestamp> due = next_expiry(run);
  if (!due || *due > decision.now) return false;
  if (run.expiries.empty() || run.expiries.begin()->at > *due) {
    time_out(decision);
    return true;
  }
  const Task& task = run.task(run.expiries.begin()->task);
  if (!task.steps) return false;
  const Wait wait = task.waits.at(run.expiries.begin()->wait);
  if (wait.event) {
    expire_wait(decision, run.event_wait(*wait.event));
  } else {
    expire_interrupt(decision, run.interrupts[*wait.interrupt - 1]);
  }
  return true;
}

std::optional<Timestamp> idle_until(const Run& run) {
  if (run.timers.empty() || run.timers.size() != run.busy_tasks || run.state() != RunState::kRunning)
    return std::nullopt;
  return std::min({run.timers.begin()->at, next_expiry(run).value_or(Timestamp::max()),
                   deadline_of(run).value_or(Timestamp::max())});
}

}  // namespace perdure
