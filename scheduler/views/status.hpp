#pragma once

#include "engine/run/run.hpp"
#include "journal/store.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// What `status` prints. `dispatcher` is null unless this process is carrying the run on.
JsonObject status_view(const Run& run, const Dispatcher* dispatcher);
// The same members, for a run of which only the summary is left.
JsonObject purged_status_view(const RunSummary& summary);
// Goes on from "run X".
std::string held_reason(const Run& run);
JsonObject interrupt_view(const Run& run, const Interrupt& interrupt);
// A row of `runs`.
JsonObject summary_view(const RunSummary& summary, bool active);

}  // namespace perdure
