#pragma once

#include "engine/state/run.hpp"
#include "journal/store.hpp"
#include "scheduler/coordination/run_owner.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

// How much of a run's status is wanted.
struct StatusScope {
  std::optional<std::string> task;  // Only it and its instances, with their interrupts.
  bool instances = true;            // Their interrupts are shown in any case.
  bool outputs = true;

  bool covers(const Task& one) const {
    return !task || task == one.id || (one.parent != nullptr && task == one.parent->id);
  }
};

// What `status` prints. `dispatcher` is null unless this process is carrying the run on.
JsonObject status_view(const Run& run, const Dispatcher* dispatcher, const StatusScope& scope,
                       const RunOwner& others);
// The same members, for a run of which only the summary is left.
JsonObject purged_status_view(const RunSummary& summary);
// Goes on from "run X".
std::string held_reason(const Run& run);
JsonObject interrupt_view(const Run& run, const Interrupt& interrupt);
// A row of `runs`.
JsonObject summary_view(const RunSummary& summary, bool active);

}  // namespace perdure
