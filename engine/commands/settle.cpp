// What follows from the tasks that have ended: which run next, which never will, and how the run ends.

#include <fmt/core.h>

#include "engine/commands/instances.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/mark_barrier.hpp"
#include "engine/commands/undo.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/waits.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {
namespace {

std::string describe_state(const Task& task) {
  return fmt::format("{} is {}", task.id, name_of(task.state()));
}

std::string why_rule_failed(const Run& run, const Task& task, RuleVerdict verdict) {
  for (const std::string& id : task.def->depends_on) {
    const Task& above = *run.tasks_by_id.at(id);
    if (verdict == RuleVerdict::kSkip ? above.state() == TaskState::kSkipped : above.has_failed()) {
      return describe_state(above);
    }
  }
  return fmt::format("its trigger rule {} is not met", name_of(task.def->trigger_rule));
}

void end_unrun(Decision& decision, Task& task, bool for_failure, std::string reason) {
  decision.record(task, TaskEnded{.state = for_failure ? TaskState::kUpstreamFailed : TaskState::kSkipped,
                                  .reason = std::move(reason),
                                  .usage = task.usage});
}

void queue_if_wanted(Decision& decision, Task& task) {
  if (task.deferred_at)
    return decision.record(task, TaskEnded{.state = TaskState::kSuccess, .usage = task.usage});
  const std::optional<Expression>& when = task.def->when;
  const bool is_tested = when && task.def->when_reads_item == (task.parent != nullptr);
  const Result<bool> wanted =
      is_tested ? when->test(TaskScope(decision.run, task, kLatest)) : Result<bool>(true);
  if (!wanted) {
    record_failure(decision, task, permanent(in_key("when", wanted.error())));
  } else if (!*wanted) {
    end_unrun(decision, task, false, fmt::format("when: {} is false", when->source()));
  } else if (task.is_group()) {
    expand(decision, task);
  } else {
    decision.record(task, TaskQueued{});
  }
}

void examine_instance(Decision& decision, Task& instance) {
  const Task& group = *instance.parent;
  if (has_ended(group.state())) {
    end_unrun(decision, instance, group.has_failed(), describe_state(group));
  } else if (!group.is_group() || (group.state() == TaskState::kRunning && !instance.is_listed)) {
    end_unrun(decision, instance, false, "its item is no longer in the list");
  } else if (group.state() == TaskState::kRunning) {
    queue_if_wanted(decision, instance);
  }
}

void examine_pending(Decision& decision, Task& task, MarkBarrier& marks) {
  const RuleVerdict verdict = judge_rule(task.def->trigger_rule, task.upstream);
  const bool runs = verdict == RuleVerdict::kRun;
  if (verdict == RuleVerdict::kUndecided || (runs && task.unfinished_reads > 0)) return;
  if (task.def->trigger_rule != TriggerRule::kAlways && marks.blocks(task)) return;
  if (runs) {
    queue_if_wanted(decision, task);
  } else {
    end_unrun(decision, task, verdict != RuleVerdict::kSkip, why_rule_failed(decision.run, task, verdict));
  }
}

RunState final_state(const Run& run) {
  if (run.undo && run.undo->has_begun) return ending_after_undo(run);
  if (run.stop) return *run.stop == StopCause::kCancelled ? RunState::kCancelled : RunState::kFailed;
  RunState state = RunState::kSuccess;
  for (const Task& task : run.tasks) {
    if (!task.has_failed() || task.is_undo()) continue;
    if (task.state() == TaskState::kFailed || task.out_of_time) return RunState::kFailed;
    // A task that a cancelled one blocks does not make the run a failure.
    if (task.state() == TaskState::kCancelled) state = RunState::kCancelled;
    if (state == RunState::kSuccess) state = RunState::kFailed;
  }
  return state == RunState::kSuccess && has_voided_task(run) ? RunState::kCancelled : state;
}

RunEnded ending_of(const Run& run) {
  RunEnded ended{final_state(run)};
  if (run.undo && run.undo->has_begun) {
    ended.failure = run.undo->output_failure;
    ended.is_repeat = run.undo->told_ending == ended.state;
  }
  const std::optional<ValueTemplate>& output = run.definitions.back().dag->output;
  if (ended.state != RunState::kSuccess || !output) return ended;
  Result<Json> value = output->render(ShownScope(RunScope(run)));
  if (!value)
    return {.state = RunState::kFailed, .failure = permanent(in_key("the DAG's output", value.error()))};
  ended.output = std::make_shared<const Json>(*std::move(value));
  return ended;
}

void end_or_wait_if_idle(Decision& decision) {
  const Run& run = decision.run;
  if (run.busy_tasks > 0) return;
  if (run.ending) {
    if (is_due_for_undo(run, *run.ending)) begin_undo(decision, *run.ending);
    return;
  }
  if (run.unfinished_tasks == 0 && !has_child_still_to_stop(run)) {
    RunEnded ended = ending_of(run);
    if (!is_due_for_undo(run, ended.state)) return decision.record(std::move(ended));
    return begin_undo(decision, ended.state, std::move(ended.failure));
  }
  RunWaiting waiting{run.waits_in_progress > 0 || run.unfinished_tasks == 0};
  if (!waiting.is_in_progress && run.session_waits > 0) waiting = {.is_in_progress = true, .is_queued = true};
  if (run.waiting != waiting) decision.record(waiting);
}

}  // namespace

bool settle(Decision& decision, std::size_t most) {
  Run& run = decision.run;
  link_tasks(run);
  MarkBarrier marks(run);
  while (!run.to_examine.empty() || marks.release()) {
    if (most-- == 0) return false;
    Task& task = *run.to_examine.front();
    run.to_examine.pop_front();
    if (task.state() == TaskState::kPending && task.parent != nullptr) {
      examine_instance(decision, task);
    } else if (task.state() == TaskState::kPending) {
      examine_pending(decision, task, marks);
    } else if (task.is_group() && task.state() == TaskState::kRunning && task.unfinished_instances == 0) {
      conclude_group(decision, task);
    }
  }
  end_or_wait_if_idle(decision);
  return true;
}

}  // namespace perdure
