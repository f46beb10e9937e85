#pragma once

#include "engine/run/run.hpp"
#include "journal/store.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// What `status` prints. `dispatcher` is null unless this process is carrying the run on.
JsonObject status_view(const Run& run, const Dispatcher* dispatcher);
JsonObject interrupt_view(const Run& run, const Interrupt& interrupt);
// A row of `runs`.
JsonObject summary_view(const RunSummary& summary, bool active);

}  // namespace perdure
