#include "scheduler/views/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "engine/commands/lifecycle.hpp"
#include "engine/replay/session.hpp"
#include "scheduler/views/journal.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

struct TaskBefore {
  const Task* task;
  TaskState state;
  std::size_t steps;
  std::size_t supersessions;
  ReopenCause cause = ReopenCause::kRetry;
  const std::map<EffectAddress, UndoNoted>* undone = nullptr;  // By the latest undo.
};

TaskBefore as_it_stands(const Task& task) {
  return {&task, task.state(), task.steps->steps().size(), task.steps->supersessions().size()};
}

std::string_view fate_of(const StepLog& log, const LedgerEntry& entry, const TaskBefore& before) {
  const Step& holder = log.step(entry.holder);
  if (entry.awaits_event) return "in_flight";
  if (entry.state == EffectState::kUndone) return "undone";
  if (entry.state == EffectState::kInFlight) return entry.holder <= before.steps ? "in_flight" : "runs_again";
  if (entry.state == EffectState::kUnknown)
    return holder.began.effect() == ToolEffect::kOnce ? "held" : "runs_again";
  if (before.cause == ReopenCause::kRedo && holder.replays() && !entry.has_permit) return "left_over";
  if (!holder.superseded) return holder.replays() ? "replays" : "runs_again";
  if (entry.state == EffectState::kFailed && !entry.left_over() && !holder.began.is_models_call())
    return "runs_again";
  return entry.has_permit ? "may_repeat" : "left_over";
}

JsonObject task_forecast(const Run& run, const TaskBefore& before, std::string_view command) {
  const bool is_cancel = command == "cancel";
  const Task& task = *before.task;
  const StepLog& log = *task.steps;
  JsonArray replayed;
  JsonArray superseded;
  JsonArray reasons;
  JsonArray next;
  JsonArray effects;
  bool is_open_ended = false;  // Only a server, or the task's own process, could tell.
  for (const Step& step : log.steps()) {
    const bool reads_anew =
        step.began.kind() == StepKind::kDiscovery || step.began.kind() == StepKind::kAttachment;
    is_open_ended |= step.began.external || (step.number > before.steps && reads_anew);
    if (step.number <= before.steps && step.replays()) replayed.emplace_back(step.number);
    if (step.number > before.steps)
      next.emplace_back(step_label(step) + (step.began.reused() ? ", reused" : ""));
  }
  for (const StepsSuperseded& supersession : std::span(log.supersessions()).subspan(before.supersessions)) {
    superseded.insert(superseded.end(), supersession.steps.begin(), supersession.steps.end());
    reasons.emplace_back(describe(supersession));
  }
  for (const auto& [first, entry] : log.ledger().entries()) {
    if (first > before.steps || entry.state == EffectState::kNone) continue;
    // An earlier retry has made that one again.
    if (entry.state == EffectState::kUndone && before.undone != nullptr &&
        !before.undone->contains({task.number, first}))
      continue;
    if (entry.role == WaitRole::kChild && entry.awaits_event) continue;  // It is among the reasons.
    effects.emplace_back(JsonObject{{"step", first},
                                    {"tool", entry.tool.text()},
                                    {"arguments", log.arguments_of(log.step(first))},
                                    {"fate", fate_of(log, entry, before)}});
  }
  for (const std::uint32_t number : task.open_event_waits()) {
    const std::string& child = run.event_wait(number).began.child;
    if (child.empty()) continue;
    is_open_ended = true;
    reasons.emplace_back(
        fmt::format("it reaches the child run {0}; see `perdure {1} {0} --dry-run`", child, command));
  }
  if (before.cause == ReopenCause::kRedo)
    reasons.emplace_back("it read what was undone, so its inputs are rendered anew");
  const auto* call = std::get_if<CallWork>(&task.def->work);
  return {{"id", task.id},
          {"state", name_of(before.state)},
          {"certain",
           !is_open_ended && task.state() != TaskState::kPending && before.state != TaskState::kRunning},
          {"replayed", std::move(replayed)},
          {"superseded", std::move(superseded)},
          {"reasons", std::move(reasons)},
          {"next", std::move(next)},
          {"effects", std::move(effects)},
          {"runs_anew", !is_cancel && !run.origin.fork && !task.is_group() && call != nullptr &&
                            call->effect == ToolEffect::kRead},
          {"error", is_cancel ? Json() : json_of_failure(task.failure)}};
}

}  // namespace

JsonObject dry_run_view(Run& copy, const ReopenPlan& plan, Timestamp now) {
  std::vector<TaskBefore> tasks;
  const auto undone = copy.undo ? copy.undo->effects : std::map<EffectAddress, UndoNoted>();
  for (const auto& [task, cause] : plan.reopened) {
    if (cause == ReopenCause::kDeferred) continue;
    TaskBefore& before = tasks.emplace_back(as_it_stands(*task));
    before.cause = cause;
    if (copy.undo || !task->is_voided) before.undone = &undone;
  }
  Decision decision(copy, now);
  reopen(decision, plan);
  JsonArray recomputed;
  for (const Record& record : decision.records) {
    const auto* again = std::get_if<TaskReopened>(std::get_if<StateRecord>(&record.body));
    if (again != nullptr && again->cause == ReopenCause::kRecomputed)
      recomputed.emplace_back(copy.task(record.task).id);
  }
  settle(decision);
  JsonArray forecasts;
  for (const TaskBefore& before : tasks) {
    if (before.task->state() == TaskState::kQueued && before.state != TaskState::kRunning &&
        !before.task->dag().lacks_code) {
      Task& task = copy.task(before.task->number);
      if (session_template_of(task) != nullptr)
        task.session_history = std::make_shared<const SessionHistory>();
      start_task(decision, task);
    }
    forecasts.emplace_back(task_forecast(copy, before, plan.request.file ? "clear" : "retry"));
  }
  JsonArray removed;
  for (const Task* task : plan.removed) removed.emplace_back(task->id);
  return {{"run_id", copy.id},
          {"dag", copy.origin.dag},
          {"dry_run", true},
          {"tasks", std::move(forecasts)},
          {"recomputed", std::move(recomputed)},
          {"added", JsonArray(plan.added.begin(), plan.added.end())},
          {"removed", std::move(removed)}};
}

JsonObject cancel_dry_run_view(const Run& run, const std::vector<const Task*>& stopped) {
  JsonArray forecasts;
  for (const Task* task : stopped) {
    JsonObject forecast = task_forecast(run, as_it_stands(*task), "cancel");
    for (const std::uint32_t number : task->open_interrupts()) {
      const InterruptRaised& request = run.interrupts[number - 1].request;
      if (!asks_for_approval(request.kind)) continue;
      forecast["reasons"].get_array().emplace_back(
          fmt::format("the request to approve {} is withdrawn", request_label(request)));
    }
    forecasts.emplace_back(std::move(forecast));
  }
  JsonObject view{
      {"run_id", run.id}, {"dag", run.origin.dag}, {"dry_run", true}, {"tasks", std::move(forecasts)}};
  for (const char* none : {"recomputed", "added", "removed", "warnings"}) view[none] = JsonArray();
  return view;
}

}  // namespace perdure
