#include "scheduler/services/jobs/turns.hpp"

namespace perdure {

void Turns::take(const std::string& name, Work work) {
  std::deque<Work>& queue = queues_[name];
  queue.push_back(std::move(work));
  if (queue.size() == 1) begin_next(name);
}

void Turns::begin_next(const std::string& name) {
  constexpr Duration kAskAgainAfter = std::chrono::milliseconds(10);
  runtime_.coordinator().lock("turn/" + name, [this, name, kAskAgainAfter](LockPtr lock) {
    if (!lock) {
      runtime_.loop().after(kAskAgainAfter, [this, name] { begin_next(name); });
      return;
    }
    const Work work = std::move(queues_.at(name).front());
    work([this, name, held = std::make_shared<LockPtr>(std::move(lock))] {
      held->reset();
      runtime_.loop().post([this, name] {
        const auto queue = queues_.find(name);
        queue->second.pop_front();
        if (!queue->second.empty()) return begin_next(name);
        queues_.erase(queue);
      });
    });
  });
}

}  // namespace perdure
