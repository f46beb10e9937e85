#include "scheduler/runtime/key_waiters.hpp"

#include <utility>

namespace perdure {
namespace {

void join_waiters(std::set<TaskAddress>& into, std::set<TaskAddress> more) {
  if (more.size() > into.size()) into.swap(more);
  into.merge(more);
}

}  // namespace

void KeyWaiters::add(TaskAddress task, const std::string& key, const std::optional<Call>& busy) {
  constexpr Duration kLookAgainAfter = std::chrono::milliseconds(100);
  if (!busy && of_others_.empty())
    next_look_.start(kLookAgainAfter, [this] { release(std::exchange(of_others_, {})); });
  std::set<TaskAddress>& queue = (busy ? by_call_[*busy] : of_others_)[key];
  queue.insert(std::move(task));
  if (auto rest = released_.extract(key)) join_waiters(queue, std::move(rest.mapped()));
}

void KeyWaiters::on_call_ended(const Call& call) {
  if (auto waiting = by_call_.extract(call)) release(std::move(waiting.mapped()));
}

void KeyWaiters::release(Queues queues) {
  for (auto& [key, tasks] : queues) {
    join_waiters(released_[key], std::move(tasks));
    wake_some(key, 1);
  }
}

void KeyWaiters::wake_some(const std::string& key, std::size_t count) {
  for (auto queue = released_.find(key); count > 0 && queue != released_.end(); queue = released_.find(key)) {
    const TaskAddress task = std::move(queue->second.extract(queue->second.begin()).value());
    if (queue->second.empty()) released_.erase(queue);
    if (wake_(task, key)) --count;
  }
}

}  // namespace perdure
