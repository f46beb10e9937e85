#include "scheduler/runtime/recent_runs.hpp"

#include <algorithm>

namespace perdure {

void RecentRuns::keep(std::shared_ptr<LiveRun> released) {
  constexpr RunClock kChangesOfALongRun = 16;
  constexpr std::size_t kRunsKept = 8;
  // A program's run points to code that may be gone.
  if (released->run.clock < kChangesOfALongRun || released->run.origin.driver != Driver::kDag) return;
  if (runs_.size() == kRunsKept) drop_oldest();
  runs_.push_back(std::move(released));
  expiry_.start(std::chrono::seconds(5), [this] {
    while (!runs_.empty()) drop_oldest();
  });
}

std::shared_ptr<LiveRun> RecentRuns::take(std::string_view id) {
  const auto found = std::ranges::find_if(runs_, [&](const auto& kept) { return kept->run.id == id; });
  if (found == runs_.end()) return nullptr;
  std::shared_ptr<LiveRun> live = std::move(*found);
  runs_.erase(found);
  return live;
}

// Freeing a run takes as long as it is large.
void RecentRuns::drop_oldest() {
  side_.submit({}, [oldest = std::move(runs_.front())]() mutable {
    oldest.reset();
    return [] {};
  });
  runs_.pop_front();
}

}  // namespace perdure
