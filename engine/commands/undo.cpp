#include "engine/commands/undo.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "engine/base/text.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/waits.hpp"
#include "engine/state/graph_walk.hpp"

namespace perdure {
namespace {

Error being_undone(const Run& run) {
  return {errors::kConflict,
          fmt::format("run {0} is being undone; `perdure status {0}` says how far that is, and "
                      "`perdure cancel {0}` stops it",
                      run.id)};
}

Error is_the_undo_task(const Run& run) {
  return {errors::kUsage, fmt::format("task {} is what undoes the run; `perdure undo {}` starts it again",
                                      undo_task_def().id, run.id)};
}

Error undo_was_cut_off(const Run& run) {
  const Task& task = run.task(run.undo->under_way.begin()->first);
  return {
      errors::kConflict,
      fmt::format("an undo in task {} was cut off, so its effect may or may not stand; finish that first, "
                  "with `perdure undo {} {}`",
                  task.id, run.id, shell_word(task.id))};
}

}  // namespace

Result<TaskNumber> plan_undo(const Run& run, const UndoRequest& request) {
  if (run.origin.fork)
    return Error{errors::kConflict,
                 fmt::format("run {} is a fork, so it has made no effect to undo", run.id)};
  if (run.is_being_undone() && (!request.stops_run || run.stop) && !request.is_from_parent)
    return being_undone(run);
  if (!run.ending && !request.stops_run) {
    return Error{errors::kConflict,
                 fmt::format("run {0} has not ended; `perdure cancel {0} --undo` stops it and then undoes it",
                             run.id)};
  }
  const std::optional<ParentLink>& parent = run.origin.parent;
  if (run.parent_has_output && !request.is_from_parent) {
    return Error{
        errors::kConflict,
        fmt::format(
            "run {} has given its output to its parent; undo it from there, with `perdure undo {} {}`",
            run.id, parent->run_id, shell_word(parent->task_id))};
  }
  if (!request.task) return kWholeRun;
  PERDURE_ASSIGN(const Task* const task, run.find_task(*request.task));
  if (task->is_undo()) return is_the_undo_task(run);
  if (!run.undo || run.undo->under_way.empty()) return task->number;
  const auto is_its_own = [&](const EffectAddress& effect) {
    return effect.first == task->number || run.task(effect.first).parent == task;
  };
  if (std::ranges::none_of(run.undo->under_way, is_its_own)) return undo_was_cut_off(run);
  return task->number;
}

void request_undo(Decision& decision, TaskNumber task) {
  Run& run = decision.run;
  const bool is_under_way = run.is_being_undone();
  decision.record(UndoRequested{UndoCause::kRequest, task});
  if (is_under_way) return;
  if (run.ending) return begin_undo(decision, *run.ending);
  stop_run(decision, StopCause::kCancelled);
}

bool is_due_for_undo(const Run& run, RunState ending) {
  if (run.origin.fork) return false;
  if (run.undo) return !run.undo->has_begun;
  return ending == RunState::kFailed && run.stop != StopCause::kCancelled && !run.parent_has_output &&
         run.definitions.back().dag->undoes_on_failure && run.open_interrupts + run.open_event_waits == 0;
}

void begin_undo(Decision& decision, RunState ending, std::optional<Failure> output_failure) {
  Run& run = decision.run;
  if (!run.undo) decision.record(UndoRequested{UndoCause::kFailure});
  for (Task& task : run.tasks) {
    close_approvals(decision, task);
    withdraw_waits_for_stop(decision, task);
  }
  decision.record(UndoBegan{ending, std::move(output_failure)});
  decision.record(*run.undo_task, TaskQueued{});
}

bool has_voided_task(const Run& run) {
  return run.undo_task != nullptr && std::ranges::any_of(run.tasks, &Task::is_voided);
}

RunState ending_after_undo(const Run& run) {
  const RunUndo& undo = *run.undo;
  const bool has_changed = !undo.under_way.empty() || has_voided_task(run) ||
                           undo.count(EffectMark::kUndone) + undo.count(EffectMark::kPartlyUndone) > 0;
  return undo.ending == RunState::kSuccess && has_changed ? RunState::kCancelled : *undo.ending;
}

Result<void> check_clear_of_undo(Run& run, const std::vector<Task*>& tasks) {
  if (run.undo_task == nullptr) return {};
  if (run.is_being_undone()) return being_undone(run);
  if (std::ranges::any_of(tasks, &Task::is_undo)) return is_the_undo_task(run);
  if (run.undo && !run.undo->under_way.empty()) return undo_was_cut_off(run);
  const std::unordered_set<const Task*> taken(tasks.begin(), tasks.end());
  std::vector<Task*> left;
  for (Task& task : run.tasks) {
    if (task.is_voided && !taken.contains(&task)) left.push_back(&task);
  }
  for (Task* below : tasks_below(left)) {
    if (!taken.contains(below) &&
        std::ranges::none_of(below->instances, [&](const Task* each) { return taken.contains(each); }))
      continue;
    const std::vector<Task*> above = tasks_above(run, *below);
    const auto cause = std::ranges::find_if(left, [&](Task* each) {
      return std::ranges::count(above, each->parent != nullptr ? each->parent : each) > 0;
    });
    return Error{errors::kConflict,
                 fmt::format("task {} comes after task {}, which was undone; `perdure retry {}` "
                             "takes them both",
                             below->id, (*cause)->id, run.id)};
  }
  return {};
}

}  // namespace perdure
