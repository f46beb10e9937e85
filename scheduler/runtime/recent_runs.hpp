#pragma once

#include <deque>
#include <memory>

#include "operators/scoped_timer.hpp"
#include "operators/side_work.hpp"
#include "scheduler/runtime/live_run.hpp"

namespace perdure {

// Keeps the last few long runs that were released, for a few seconds. Someone who answers a run's requests
// one by one would otherwise have all of it read again for each.
class RecentRuns {
 public:
  RecentRuns(EventLoop& loop, SideWork& side) : side_(side), expiry_(loop) {}

  void keep(std::shared_ptr<LiveRun> released);
  // Null if it has none. The store may have more of the run by now.
  std::shared_ptr<LiveRun> take(std::string_view id);

 private:
  void drop_oldest();

  SideWork& side_;
  ScopedTimer expiry_;
  std::deque<std::shared_ptr<LiveRun>> runs_;
};

}  // namespace perdure
