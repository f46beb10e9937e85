#include "engine/commands/reopen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/replay/permits.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/waits.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/state/graph_walk.hpp"

namespace perdure {
namespace {

Result<void> check_repeated_tools(const ReopenPlan& plan) {
  std::set<const Dag*> dags;
  std::set<std::string> known;
  for (const Task* task : plan.journals()) {
    known.insert(task->def->id);
    dags.insert(&task->dag());
    known.merge(names_of_calls(task->steps->ledger()));
  }
  for (const Dag* dag : dags) {
    for (const auto& tool : dag->tools) known.insert(tool.first);
  }
  for (const std::string& name : *plan.request.repeat_effects) {
    if (known.contains(name)) continue;
    return Error{errors::kUsage, fmt::format("--repeat-effects: these tasks have no tool or call \"{}\"{}",
                                             name, did_you_mean(name, {known.begin(), known.end()}))};
  }
  return {};
}

Result<void> check_absence(const ReopenPlan& plan, const Task& task) {
  if (task.waits_for(WaitKind::kOutcomeUnknown) || (task.attempt && !plan.absent.empty())) {
    return Error{errors::kConflict,
                 fmt::format("task {} is no longer in the file, but has a call whose outcome is not known; "
                             "let it end, or settle it: `perdure inbox` shows it",
                             task.id)};
  }
  // A renamed task starts with an empty ledger, and would do again what it did under its old name.
  const std::vector<StepNumber> effects = calls_left_unpermitted(*task.steps, plan.request.repeat_effects);
  if (effects.empty() || plan.absent.empty()) return {};
  const std::string& tool = task.steps->ledger().find(effects.front())->tool.text();
  const std::string change =
      plan.added.empty() ? "its `for_each` or `for_each_key` has since changed, so that would run twice"
                         : fmt::format(
                               "is no longer in the file as it was, where {} is new. If it was "
                               "renamed, that would run twice",
                               plan.added.front());
  return Error{errors::kConflict,
               fmt::format("task {} has already run {}, and {}: undo the change, or pass --repeat-effects={}",
                           task.id, tool, change, shell_word(tool))};
}

std::vector<TaskNumber> instances_that_acted(const Task& task, ReopenCause cause,
                                             const ReopenRequest& request) {
  std::vector<TaskNumber> acted;
  if (cause == ReopenCause::kRetry || !task.is_group() || task.def->for_each->key) return acted;
  for (const Task* instance : task.instances) {
    if (keeps_effects(*instance, request.repeat_effects)) acted.push_back(instance->number);
  }
  return acted;
}

void reopen_task(Decision& decision, Task& task, ReopenCause cause, const ReopenRequest& request) {
  if (cause == ReopenCause::kDeferred) return decision.record(task, TaskReopened{cause});
  revoke_unused_permits(decision, task);
  withdraw_approvals(decision, task);
  withdraw_waits(decision, task);
  if (task.state() == TaskState::kFailed) withdraw_last_failed_wait(decision, task);
  // A plain task is its one call, so to repeat that is not to replay it.
  const bool repeats_all =
      std::ranges::any_of(grant_permits(decision, task, request.repeat_effects),
                          [&](StepNumber call) { return task.steps->step(call).began.agent.empty(); });
  // A task that only waits has no model's answers to keep, and a clear is to start its wait anew.
  const bool starts_anew = cause != ReopenCause::kRedo;
  const bool waits_anew =
      starts_anew && cause != ReopenCause::kRetry && std::holds_alternative<WaitWork>(task.def->work);
  if (request.from_step && task.id == request.task) {
    clear_steps(decision, task, *request.from_step);
  } else if ((starts_anew && task.state() == TaskState::kSuccess) || repeats_all || waits_anew) {
    clear_steps(decision, task, 1);
  }
  decision.record(task, TaskReopened{cause, instances_that_acted(task, cause, request), request.backfill_runs,
                                     request.unasked});
  // An unknown outcome blocks the task. It fails or waits at once, so that no `when` or rule can skip it
  // instead.
  if (task.has_open_interrupts()) record_failure(decision, task, std::nullopt);
}

}  // namespace

Result<void> check_not_stopping(const Run& run) {
  if (!run.stop || run.ending) return {};
  return Error{errors::kConflict,
               fmt::format("run {} is still stopping; try again when it has ended", run.id)};
}

Result<void> check_reopen(const Run& run, const ReopenPlan& plan) {
  const ReopenRequest& request = plan.request;
  for (const auto& [task, cause] : plan.reopened) {
    const std::size_t steps = task->steps->steps().size();
    if (!request.from_step || task->id != request.task ||
        (*request.from_step >= 1 && *request.from_step <= steps)) {
      continue;
    }
    return Error{
        errors::kUsage,
        fmt::format("--from-step {}: task {} has {}; `perdure journal {} {}` lists them", *request.from_step,
                    task->id, count_of(steps, "step"), run.id, shell_word(task->id))};
  }
  if (request.repeat_effects) PERDURE_TRY(check_repeated_tools(plan));
  for (const Task* task : plan.absent.empty() ? plan.removed : plan.absent)
    PERDURE_TRY(check_absence(plan, *task));
  return {};
}

Result<void> check_no_checks_pending(const Run& run, const std::vector<Task*>& tasks) {
  for (const Task* task : tasks) {
    if (!task->waits_for(WaitKind::kCheck)) continue;
    return Error{
        errors::kConflict,
        fmt::format("task {} is still checking whether a call ran; try again when that has ended, or run "
                    "`perdure cancel {}`, which asks you instead",
                    task->id, run.id)};
  }
  return {};
}

void adopt(Decision& decision, const std::shared_ptr<const Dag>& file, const JsonObject& params,
           const JsonObject& env) {
  const Definition& latest = decision.run.definitions.back();
  if (file->source != latest.dag->source || latest.params != params || latest.env != env || !latest.strict)
    decision.record(DefinitionAdopted{file, params, env, true});
}

void reopen(Decision& decision, const ReopenPlan& plan) {
  if (plan.request.file) adopt(decision, plan.request.file, plan.params, plan.request.env);
  for (const std::string& id : plan.added) decision.record(TaskAdded{id});
  for (Task* task : plan.absent) {
    const bool is_over = has_ended(task->state()) && !task->has_open_interrupts();
    if (!grant_permits(decision, *task, plan.request.repeat_effects).empty() && is_over)
      clear_steps(decision, *task, 1);
  }
  for (Task* task : plan.removed) {
    withdraw_approvals(decision, *task);
    withdraw_waits(decision, *task);
    decision.record(*task, TaskRemoved{});
  }
  for (const auto& [task, cause] : plan.reopened) reopen_task(decision, *task, cause, plan.request);
  recompute_below(decision, plan.tasks());
}

void recompute_below(Decision& decision, const std::vector<Task*>& tasks) {
  link_tasks(decision.run);
  for (const Task* task : tasks) {
    const Task* group = task->parent;
    if (group != nullptr && group->is_group() && !group->removed && has_ended(group->state())) {
      decision.record(*group, TaskReopened{ReopenCause::kRecomputed});
    }
  }
  for (const Task* task : tasks_below(tasks)) {
    if (task->has_not_run()) decision.record(*task, TaskReopened{ReopenCause::kRecomputed});
  }
}

}  // namespace perdure
