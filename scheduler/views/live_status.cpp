#include "scheduler/views/live_status.hpp"

namespace perdure {
namespace {

std::string reason_of_attempt(const Attempt& attempt) {
  if (attempt.is_stopping()) return "is stopping, and waits for its calls to end";
  return attempt.key_wait == KeyWait::kOtherCall ? "waits for another call with the same key to end" : "";
}

}  // namespace

LiveStatus::LiveStatus(const Run& run, const Dispatcher& dispatcher) : reason_(dispatcher.why_waiting(run)) {
  const TaskDef* last_asked = nullptr;
  for (const Task& task : run.tasks) {
    if (task.attempt) attempts_[task.number] = {reason_of_attempt(*task.attempt), saved_by_replay(task)};
    if (task.state() == TaskState::kQueued && std::exchange(last_asked, task.def) != task.def)
      queued_[key_of(task)] = dispatcher.why_waiting(run, task);
  }
}

std::string LiveStatus::reason_for(const Task& task) const {
  if (task.state() == TaskState::kQueued) {
    const auto found = queued_.find(key_of(task));
    return found != queued_.end() ? found->second : "is about to start";
  }
  const auto found = attempts_.find(task.number);
  return found != attempts_.end() && task.is_working() ? found->second.reason : "";
}

Usage LiveStatus::saved_by(const Task& task) const {
  const auto found = task.is_working() ? attempts_.find(task.number) : attempts_.end();
  return found != attempts_.end() ? found->second.saved : task.saved;
}

}  // namespace perdure
