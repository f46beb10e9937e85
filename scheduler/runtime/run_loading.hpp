#pragma once

#include <memory>
#include <vector>

#include "scheduler/runtime/live_run.hpp"
#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

struct LoadedRun {
  std::shared_ptr<LiveRun> live;
  StoredRun stored;
  std::vector<Task*> cut_off;  // They were running when their engine died, and have their steps.
};

// Reads a run for a new owner, beside the loop. A `recent` copy of it stands in if the store has no more.
Result<LoadedRun> load_run(RunReader& reader, const std::string& id, std::shared_ptr<LiveRun> recent);

}  // namespace perdure
