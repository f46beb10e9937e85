#pragma once

#include <string>

#include "journal/store.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

class Runtime;

// Who else would carry a run on, if it has work. Nobody, unless the store is shared.
struct RunOwner {
  std::string owner;  // The name of another process that has it.
  bool has_daemon = false;
  SharedUse limits;

  bool carries(const RunSummary& run) const;
};

RunOwner owner_of(const Runtime& runtime, std::string_view run_id);
// Whether this process is carrying the run on.
bool is_carried_here(const Runtime& runtime, std::string_view run_id);
// Whether any is, or a daemon will.
bool is_carried(const Runtime& runtime, const RunSummary& run);
bool is_carried(const Runtime& runtime, std::string_view run_id);

}  // namespace perdure
