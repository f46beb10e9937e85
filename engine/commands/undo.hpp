#pragma once

// When a run is undone, and how it ends then. engine/workers/undo_worker.cpp does the work.

#include <optional>
#include <string>

#include "engine/state/decision.hpp"

namespace perdure {

struct UndoRequest {
  std::optional<std::string> task;  // Otherwise the whole run.
  bool stops_run = false;           // It is cancelled first, if it has not ended.
  bool is_from_parent = false;
};

// Returns the task to undo, or kWholeRun.
Result<TaskNumber> plan_undo(const Run& run, const UndoRequest& request);
void request_undo(Decision& decision, TaskNumber task);

// For settle(), about a run whose tasks have all ended like this.
bool is_due_for_undo(const Run& run, RunState ending);
void begin_undo(Decision& decision, RunState ending, std::optional<Failure> output_failure = std::nullopt);
// A run that had succeeded is cancelled, if any of it may be gone.
RunState ending_after_undo(const Run& run);
bool has_voided_task(const Run& run);

// Refuses to retry, clear or mark these tasks while the run is being undone, or if a task above them has been
// undone and is not among them. The run must be linked.
Result<void> check_clear_of_undo(Run& run, const std::vector<Task*>& tasks);

}  // namespace perdure
