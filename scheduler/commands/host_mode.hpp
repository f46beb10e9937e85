#pragma once

#include <cstddef>

#include "engine/base/limits.hpp"

namespace perdure {

// What this process is to the store, as far as requests depend on that.
struct HostMode {
  bool is_daemon = false;  // It outlives its clients, so they need not wait for runs.
  // False in a process that holds the store only to read it, or is about to let it go.
  bool takes_work = true;
  bool daemon_had_env_file = false;  // The one that served the store last.
  std::size_t queue_size = Limits::kUnfinishedRuns;
};

}  // namespace perdure
