#pragma once

#include "engine/run/run.hpp"
#include "journal/store.hpp"

namespace perdure {

// What `status` prints. `active` says whether a process is carrying the run on.
JsonObject status_view(const Run& run, bool active);
JsonObject interrupt_view(const Run& run, const Interrupt& interrupt);
// A row of `runs`.
JsonObject summary_view(const RunSummary& summary, bool active);

}  // namespace perdure
