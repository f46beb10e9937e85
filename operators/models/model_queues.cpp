#include "operators/models/model_queues.hpp"

#include <algorithm>
#include <limits>

#include "engine/base/check.hpp"

namespace perdure {

void ModelQueues::advance(Entry entry) {
  Queue& queue = entry->second;
  const Duration pause = queue.paused_until - loop_.steady_now();
  queue.is_advancing = true;
  while (!queue.waiting.empty()) {
    ModelTicket& next = *queue.waiting.begin()->second;
    if (pause > kLongestRequestWait) {
      next.leave();
      next.called_(pause);
      continue;
    }
    if (pause > Duration::zero() || queue.admitted >= *queue.limits.begin()) break;
    queue.waiting.erase(queue.waiting.begin());
    ++queue.admitted;
    next.called_(std::nullopt);
  }
  queue.is_advancing = false;
  if (pause > Duration::zero()) {
    advance_after(entry, pause);
  } else if (queue.limits.empty()) {
    queues_.erase(entry);
  }
}

void ModelQueues::advance_after(Entry entry, Duration wait) {
  if (!entry->second.is_advancing) entry->second.timer.start(wait, [this, entry] { advance(entry); });
}

ModelTicket::ModelTicket(ModelQueues& queues, std::string model, std::optional<unsigned> limit, Called called)
    : queues_(queues),
      model_(std::move(model)),
      limit_(limit.value_or(std::numeric_limits<unsigned>::max())),
      number_(++queues.last_number_),
      called_(std::move(called)) {}

void ModelTicket::join() {
  PERDURE_CHECK(!entry_);
  const auto entry = queues_.queues_.try_emplace(model_, queues_.loop_).first;
  entry_ = entry;
  joined_at_ = queues_.loop_.steady_now();
  ModelQueues::Queue& queue = entry->second;
  queue.limits.insert(limit_);
  queue.waiting.emplace(number_, this);
  if (queue.waiting.size() == 1 && !queue.is_advancing) {
    queues_.advance(entry);
  } else {
    queues_.advance_after(entry, {});
  }
}

void ModelTicket::pause_all(Duration wait) {
  PERDURE_CHECK(entry_.has_value());
  SteadyTime& until = (*entry_)->second.paused_until;
  until = std::max(until, queues_.loop_.steady_now() + wait);
}

void ModelTicket::leave() {
  if (!entry_) return;
  const ModelQueues::Entry entry = *std::exchange(entry_, std::nullopt);
  ModelQueues::Queue& queue = entry->second;
  if (queue.waiting.erase(number_) == 0) --queue.admitted;
  queue.limits.erase(queue.limits.find(limit_));
  queues_.advance_after(entry, {});
}

}  // namespace perdure
