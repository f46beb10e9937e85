#pragma once

#include "engine/state/run.hpp"
#include "journal/store.hpp"
#include "scheduler/views/live_status.hpp"
#include "scheduler/views/run_owner.hpp"

namespace perdure {

// How much of a run's status is wanted.
struct StatusScope {
  std::optional<std::string> task;  // Only it and its instances, with their interrupts.
  bool instances = true;            // Without them, their interrupts are still shown.
  bool outputs = true;
  bool interrupts = true;

  bool covers(const Task& one) const {
    return !task || task == one.id || (one.parent != nullptr && task == one.parent->id);
  }
};

// What drives a run. At most one of the two is set.
struct Progression {
  const LiveStatus* here = nullptr;
  const RunOwner* elsewhere = nullptr;
  std::vector<std::string> key_holders;  // The first few, if the run is queued for its concurrency key.

  bool is_active() const { return here != nullptr || elsewhere != nullptr; }
};

// What `status` prints.
JsonObject status_view(const Run& run, const StatusScope& scope, const Progression& progression);
// Whether that view is small enough to be made on the loop. It is not if the scope's task is unknown.
bool is_quick_to_show(const Run& run, const StatusScope& scope);
// The same members, for a run of which only the summary is left.
JsonObject purged_status_view(const RunSummary& summary);
// Goes on from "run X".
std::string held_reason(const Run& run);
JsonObject interrupt_view(const Run& run, const Interrupt& interrupt);
// A row of `runs`.
JsonObject summary_view(const RunSummary& summary, bool active);

}  // namespace perdure
