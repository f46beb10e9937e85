#pragma once

// Metadata that is kept only for a time, such as a signal that nobody takes. An index in the order of those
// times lets a daemon remove what is due without reading the rest. Without a daemon nothing is removed, so a
// reader to whom the time matters must check it.

#include <string>

#include "operators/scoped_timer.hpp"
#include "scheduler/runtime/runtime.hpp"

namespace perdure {

// The name must be free.
void put_expiring(Runtime& runtime, const std::string& name, const Json& value, Timestamp until);
void drop_expiring(Runtime& runtime, const std::string& name, Timestamp until);

class MetadataSweeper {
 public:
  // Sweeps now, and then every few minutes.
  explicit MetadataSweeper(Runtime& runtime) : runtime_(runtime), next_(runtime.loop()) { sweep(); }

 private:
  void sweep();

  Runtime& runtime_;
  ScopedTimer next_;
};

}  // namespace perdure
