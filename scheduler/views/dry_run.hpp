#pragma once

#include "engine/commands/reopen.hpp"

namespace perdure {

// What a retry or clear would do, found by doing it to a copy of the run whose records and effects are
// thrown away. The copy is spoilt afterwards.
JsonObject dry_run_view(Run& copy, const ReopenPlan& plan, Timestamp now);
// What a cancel would do to these tasks, whose steps are loaded, and what a later retry would replay.
JsonObject cancel_dry_run_view(const Run& run, const std::vector<const Task*>& stopped);

}  // namespace perdure
