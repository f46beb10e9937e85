#pragma once

#include "operators/scoped_timer.hpp"
#include "scheduler/services/maintenance/purger.hpp"

namespace perdure {

// What can happen to a daemon's store behind its back. A data folder can be deleted or replaced: every commit
// notices that, and this stops a daemon that has nothing to commit. In a shared store another process can die
// halfway through a purge: this erases what it left.
class StoreWatch {
 public:
  // `report` hears how each such erasure went.
  StoreWatch(Runtime& runtime, MaintenanceLane& lane, Purger& purger, Purger::Done report);

 private:
  void check_folder_soon();
  void finish_purges_soon();

  Runtime& runtime_;
  MaintenanceLane& lane_;
  Purger& purger_;
  Purger::Done report_;
  ScopedTimer timer_;
};

}  // namespace perdure
