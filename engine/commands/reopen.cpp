#include "engine/commands/reopen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/replay/protocol.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/graph_walk.hpp"

namespace perdure {
namespace {

// By what --repeat-effects can name each tool of a ledger. One of an MCP server also answers to the server's
// name, and to its bare name unless another has that too.
ByName<std::set<std::string>> names_of_tools(const Ledger& ledger) {
  ByName<std::set<std::string>> names;
  ByName<std::set<std::string>> namesakes;
  for (const auto& entry : ledger.entries()) {
    const std::string& tool = entry.second.tool;
    names[tool] = {tool, tool.substr(0, tool.find('/'))};
    namesakes[tool.substr(tool.find('/') + 1)].insert(tool);
  }
  for (const auto& [bare, tools] : namesakes) {
    if (tools.size() == 1) names[*tools.begin()].insert(bare);
  }
  return names;
}

std::set<std::string> names_of_call(const LedgerEntry& entry, const ByName<std::set<std::string>>& tools) {
  std::set<std::string> names = tools.at(entry.tool);
  for (const std::string& name : tools.at(entry.tool)) names.insert(fmt::format("{}:{}", name, entry.first));
  return names;
}

// A plain task that failed is not among these: it runs again whenever a person asks.
bool is_failed_step(const Task& task, const LedgerEntry& entry) {
  return entry.state == EffectState::kFailed && !task.steps->step(entry.first).began.agent.empty();
}

// The calls that the request lets run again, or with `spared` those that it does not. An unknown outcome
// that holds the task is neither; but nothing else could free an idempotent call that is left over in doubt.
std::vector<StepNumber> settled_calls(const Task& task, const ReopenRequest& request, bool spared) {
  const auto& names = request.repeat_effects;
  const auto tools = names_of_tools(task.steps->ledger());
  std::vector<StepNumber> entries;
  for (const auto& [number, each] : task.steps->ledger().entries()) {
    const LedgerEntry& entry = each;
    const bool named = names && (names->empty() || std::ranges::any_of(*names, [&](const std::string& name) {
                                   return names_of_call(entry, tools).contains(name);
                                 }));
    const bool settled =
        entry.state == EffectState::kDone || is_failed_step(task, entry) ||
        (entry.left_over() && task.steps->step(entry.holder).began.effect != ToolEffect::kOnce);
    if (settled && !entry.retired && named != spared) entries.push_back(number);
  }
  return entries;
}

Result<void> check_repeated_tools(const ReopenPlan& plan) {
  std::set<const Dag*> dags;
  std::set<std::string> known;
  for (const Task* task : plan.journals()) {
    known.insert(task->def->id);
    dags.insert(&task->dag());
    const auto tools = names_of_tools(task->steps->ledger());
    for (const auto& entry : task->steps->ledger().entries()) known.merge(names_of_call(entry.second, tools));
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

Result<void> check_absence(const Run& run, const ReopenPlan& plan, const Task& task) {
  if (has_open_interrupt(run, task, InterruptKind::kOutcomeUnknown) ||
      (task.attempt && !plan.absent.empty())) {
    return Error{errors::kConflict,
                 fmt::format("task {} is no longer in the file, but has a call whose outcome is not known; "
                             "let it end, or settle it: `perdure inbox` shows it",
                             task.id)};
  }
  // A renamed task starts with an empty ledger, and would do again what it did under its old name.
  const std::vector<StepNumber> effects = settled_calls(task, plan.request, true);
  if (effects.empty() || plan.absent.empty()) return {};
  const std::string& tool = task.steps->ledger().find(effects.front())->tool;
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

// Leave to repeat a call is for one retry or clear. If the call replayed instead, it does not carry over.
void lapse_unused_retirements(Decision& decision, Task& task) {
  std::vector<StepNumber> lapsed;
  for (const auto& [number, entry] : task.steps->ledger().entries()) {
    if (entry.retired && !entry.orphaned) lapsed.push_back(number);
  }
  if (!lapsed.empty()) decision.record(task, EffectsRetired{std::move(lapsed), true});
}

std::vector<StepNumber> retire_calls(Decision& decision, Task& task, const ReopenRequest& request) {
  std::vector<StepNumber> retired = settled_calls(task, request, false);
  if (!retired.empty()) decision.record(task, EffectsRetired{retired});
  return retired;
}

// Whether it has effects that the request does not permit to be repeated, or may yet have some.
bool keeps_effects(const Task& instance, const ReopenRequest& request) {
  const std::vector<StepNumber> permitted = settled_calls(instance, request, false);
  return instance.attempt || std::ranges::any_of(instance.steps->ledger().entries(), [&](const auto& each) {
           const LedgerEntry& entry = each.second;
           const bool counts = entry.state == EffectState::kFailed ? is_failed_step(instance, entry)
                                                                   : entry.state != EffectState::kNone;
           return counts && !(entry.retired && entry.orphaned) &&
                  !std::ranges::binary_search(permitted, entry.first);
         });
}

std::vector<TaskNumber> instances_that_acted(const Task& task, ReopenCause cause,
                                             const ReopenRequest& request) {
  std::vector<TaskNumber> acted;
  if (cause == ReopenCause::kRetry || !task.is_group() || task.def->for_each->key) return acted;
  for (const Task* instance : task.instances) {
    if (keeps_effects(*instance, request)) acted.push_back(instance->number);
  }
  return acted;
}

void supersede_from(Decision& decision, Task& task, StepNumber first) {
  std::vector<StepNumber> steps;
  for (const Step& step : task.steps->steps()) {
    if (step.number < first || step.superseded) continue;
    steps.push_back(step.number);
    // An approval is spent with the call that it let through, and with one that may have acted.
    const Step* approval = task.steps->current(step.began.path, StepKind::kApproval);
    const LedgerEntry* call = task.steps->ledger().find(step.entry());
    const bool is_spent = step.replays() || (call != nullptr && call->state != EffectState::kNone &&
                                             call->holder == step.number);
    if (approval != nullptr && approval->number < first && is_spent) steps.push_back(approval->number);
  }
  supersede(decision, task, std::move(steps), SupersedeCause::kCleared);
}

void reopen_task(Decision& decision, Task& task, ReopenCause cause, const ReopenRequest& request) {
  lapse_unused_retirements(decision, task);
  withdraw_approvals(decision, task);
  // A plain task is its one call, so to repeat that is not to replay it.
  const bool repeats_all = std::ranges::any_of(retire_calls(decision, task, request), [&](StepNumber call) {
    return task.steps->step(call).began.agent.empty();
  });
  if (request.from_step && task.id == request.task) {
    supersede_from(decision, task, *request.from_step);
  } else if (task.state() == TaskState::kSuccess || repeats_all) {
    supersede_from(decision, task, 1);
  }
  decision.record(task, TaskReopened{cause, instances_that_acted(task, cause, request)});
  // An unknown outcome holds the task. It fails or waits at once, so that no `when` or rule can skip it
  // instead.
  if (!task.open_interrupts.empty()) record_failure(decision, task, std::nullopt);
}

}  // namespace

Result<void> check_not_stopping(const Run& run) {
  if (!run.stop || run.ending) return {};
  return Error{errors::kConflict,
               fmt::format("run {} is still stopping; try again when it has ended", run.id)};
}

void withdraw_approvals(Decision& decision, Task& task) {
  for (const std::uint32_t number : std::set(task.open_interrupts)) {
    const Interrupt& interrupt = decision.run.interrupts[number - 1];
    if (interrupt.closing || !is_gate(interrupt.request.kind)) continue;
    const Step& request = task.steps->step(interrupt.request.step);
    std::vector<StepNumber> steps = task.steps->with_dependents(
        request.asked_by == kNoStep ? request : task.steps->step(request.asked_by));
    // People's decisions outlive a retry, so an answer that has any stays, and only the request goes.
    const auto is_decided = [&](StepNumber step) {
      return task.steps->step(step).began.kind == StepKind::kApproval && task.steps->step(step).replays();
    };
    if (std::ranges::any_of(steps, is_decided)) steps = {request.number};
    supersede(decision, task, std::move(steps), SupersedeCause::kWithdrawn);
  }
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
    PERDURE_TRY(check_absence(run, plan, *task));
  return {};
}

void reopen(Decision& decision, const ReopenPlan& plan) {
  const Definition& latest = decision.run.definitions.back();
  const std::shared_ptr<const Dag>& file = plan.request.file;
  if (file && (file->source != latest.dag->source || latest.params != plan.params ||
               latest.env != plan.request.env || !latest.strict)) {
    decision.record(DefinitionAdopted{file, plan.params, plan.request.env, true});
  }
  for (const std::string& id : plan.added) decision.record(TaskAdded{id});
  for (Task* task : plan.absent) {
    const bool is_over = has_ended(task->state()) && task->open_interrupts.empty();
    if (!retire_calls(decision, *task, plan.request).empty() && is_over) supersede_from(decision, *task, 1);
  }
  for (Task* task : plan.removed) {
    withdraw_approvals(decision, *task);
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
