#pragma once

// `retry` and `clear`: a plan is made and may be refused; only then is anything recorded.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

struct ReopenRequest {
  std::shared_ptr<const Dag> file;  // As it is now, for a clear. Null for a retry.
  std::optional<std::string> task;  // Otherwise every task that the operation takes.
  bool downstream = false;
  bool upstream = false;
  bool only_failed = false;
  std::optional<StepNumber> from_step;
  // The settled calls that may run again: of a TOOL or plain task, or the one at TOOL:STEP. Empty means all.
  std::optional<std::vector<std::string>> repeat_effects;
  JsonObject env;              // The settings that `file` reads, as they are now.
  unsigned backfill_runs = 0;  // If a backfill asks: how many of its runs may be active at once.
  bool unasked = false;        // As in TaskReopened.
};

struct ReopenPlan {
  ReopenRequest request;
  std::vector<std::pair<Task*, ReopenCause>> reopened;
  std::vector<Task*> removed;  // Taken by a clear, but no longer in the file.
  // If work moves to new tasks or instances: those that may have done that same work before.
  std::vector<Task*> absent;
  std::vector<std::string> added;  // New in the file.
  JsonObject params;

  // The tasks that must have no attempt under way for reopen().
  std::vector<Task*> tasks() const;
  // The tasks whose steps must be loaded for check_reopen() and reopen().
  std::vector<Task*> journals() const;
};

Result<void> check_not_stopping(const Run& run);
// A check's verdict must not be lost with its task's attempt.
Result<void> check_no_checks_pending(const Run& run, const std::vector<Task*>& tasks);
// The run's params under the file as it is now, if that still fits the run.
Result<JsonObject> params_for(const Run& run, const Dag& file);
// Records that the run takes the file, unless it has it already.
void adopt(Decision& decision, const std::shared_ptr<const Dag>& file, const JsonObject& params,
           const JsonObject& env);
Result<ReopenPlan> plan_reopen(Run& run, ReopenRequest request);
// The refusals that depend on the tasks' journals.
Result<void> check_reopen(const Run& run, const ReopenPlan& plan);
void reopen(Decision& decision, const ReopenPlan& plan);

// Makes pending again the tasks below these that have not run, since they may now decide otherwise.
void recompute_below(Decision& decision, const std::vector<Task*>& tasks);

}  // namespace perdure
