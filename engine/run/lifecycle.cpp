#include "engine/run/lifecycle.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/run/stopping.hpp"
#include "engine/run/task_scope.hpp"
#include "engine/steps/protocol.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

std::string why_rule_failed(const Run& run, const Task& task, RuleVerdict verdict) {
  const auto is_cause = [&](const std::string& id) {
    const Task& above = *run.tasks_by_id.at(id);
    return verdict == RuleVerdict::kSkip ? above.state() == TaskState::kSkipped : above.has_failed();
  };
  const auto cause = std::ranges::find_if(task.def->depends_on, is_cause);
  if (cause == task.def->depends_on.end()) {
    return fmt::format("its trigger rule {} is not met", name_of(task.def->trigger_rule));
  }
  return fmt::format("{} is {}", *cause, name_of(run.tasks_by_id.at(*cause)->state()));
}

void end_unrun(Decision& decision, Task& task, TaskState state, std::string reason) {
  decision.record(task, TaskEnded{.state = state, .reason = std::move(reason), .usage = task.usage});
}

void examine_pending(Decision& decision, Task& task) {
  const RuleVerdict verdict = judge_rule(task.def->trigger_rule, task.upstream);
  if (verdict == RuleVerdict::kUndecided) return;
  if (verdict != RuleVerdict::kRun) {
    end_unrun(decision, task,
              verdict == RuleVerdict::kSkip ? TaskState::kSkipped : TaskState::kUpstreamFailed,
              why_rule_failed(decision.run, task, verdict));
    return;
  }
  if (task.unfinished_reads > 0) return;
  const std::optional<Expression>& when = task.def->when;
  const Result<bool> wanted = when ? when->test(TaskScope(decision.run, task, kLatest)) : Result<bool>(true);
  if (!wanted) {
    record_failure(decision, task, permanent(in_key("when", wanted.error())));
  } else if (*wanted) {
    decision.record(task, TaskQueued{});
  } else {
    end_unrun(decision, task, TaskState::kSkipped, fmt::format("when: {} is false", when->source()));
  }
}

RunState final_state(const Run& run) {
  return std::ranges::any_of(run.tasks, &Task::has_failed) ? RunState::kFailed : RunState::kSuccess;
}

Failure worker_lost(std::string message) {
  return {FailureClass::kTransient, errors::kWorkerLost, std::move(message)};
}

}  // namespace

void create_run(Decision& decision, RunCreated origin, std::shared_ptr<const Dag> dag, JsonObject params) {
  decision.record(std::move(origin));
  decision.record(DefinitionAdopted{std::move(dag), std::move(params)});
}

void settle(Decision& decision) {
  Run& run = decision.run;
  link_tasks(run);
  while (!run.to_examine.empty()) {
    Task& task = *run.to_examine.front();
    run.to_examine.pop_front();
    if (task.state() == TaskState::kPending) examine_pending(decision, task);
  }
  if (run.unfinished_tasks == 0 && !run.ending) decision.record(RunEnded{final_state(run)});
}

void start_task(Decision& decision, Task& task) {
  PERDURE_CHECK(task.state() == TaskState::kQueued && task.steps != nullptr);
  decision.record(task, AttemptStarted{});
  task.attempt = std::make_unique<Attempt>();
  task.attempt->worker = std::visit([](const auto& work) { return make_worker(work); }, task.def->work);
  task.attempt->worker->start(decision, task);
  conclude_if_idle(decision, task);
}

void on_reply(Decision& decision, Task& task, StepNumber step, std::variant<ModelReply, ToolReply> reply) {
  if (!task.attempt || task.attempt->calls.erase(step) == 0) return;
  task.attempt->worker->on_reply(decision, task, step, std::move(reply));
  conclude_if_idle(decision, task);
}

std::optional<Timestamp> wake_time(const Task& task) {
  if (task.state() == TaskState::kUpForRetry) return task.retry_due;
  if (!task.attempt || task.attempt->timed_out || !task.def->timeout) return std::nullopt;
  return task.running_since + *task.def->timeout - time_used(task, task.running_since);
}

void on_timer(Decision& decision, Task& task) {
  const std::optional<Timestamp> due = wake_time(task);
  if (!due || decision.now < *due) return;
  if (task.state() == TaskState::kUpForRetry) {
    decision.record(task, TaskQueued{});
    return;
  }
  task.attempt->timed_out = true;
  stop_attempt(decision, task, true);
}

void suspend_task(Decision& decision, Task& task, bool at_once) {
  if (!task.attempt) return;
  task.attempt->suspending = true;
  stop_attempt(decision, task, at_once);
}

void recover_task(Decision& decision, Task& task) {
  PERDURE_CHECK(task.state() == TaskState::kRunning && !task.attempt);
  const StepLog& log = *task.steps;
  const Duration used = time_used(task, log.last_activity());
  const Failure lost = worker_lost("the engine stopped while it was running");
  for (const Step& step : log.steps()) {
    const bool is_call = step.began.kind == StepKind::kModel || step.began.kind == StepKind::kTool;
    if (!is_call || step.end.outcome != StepOutcome::kOpen) continue;
    const StepOutcome outcome =
        step.began.effect == ToolEffect::kRead ? StepOutcome::kFailed : StepOutcome::kUnknown;
    finish_step(decision, task, {task.attempts}, {.step = step.number, .outcome = outcome, .failure = lost});
  }
  const bool stuck = task.suspension && task.suspension->progress == log.progress();
  const unsigned crashes = (stuck ? task.suspension->crashes : 0) + 1;
  if (!task.open_interrupts.empty() || !std::holds_alternative<AgentWork>(task.def->work)) {
    record_failure(decision, task, lost);
  } else if (crashes > Limits::kResumesWithoutProgress) {
    record_failure(
        decision, task,
        worker_lost(fmt::format("the engine stopped {} times in a row before this task finished a step; "
                                "find out what stops it, then run `perdure retry {} {}`",
                                crashes, decision.run.id, task.id)));
  } else {
    decision.record(task, AttemptSuspended{used, log.usage(), crashes, log.progress()});
  }
}

}  // namespace perdure
