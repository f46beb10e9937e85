#include "scheduler/views/journal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/calls/render_wait.hpp"
#include "engine/content/compaction.hpp"
#include "engine/replay/checks.hpp"
#include "scheduler/views/json_values.hpp"
#include "scheduler/views/status.hpp"

namespace perdure {
namespace {

// Replay writes nothing, but it takes every result that stands when an attempt starts or goes on.
std::string_view step_status(const Task& task, const Step& step) {
  if (step.superseded) return "superseded";
  if (step.began.stand_in) return name_of(step.began.stand_in->kind);
  if (step.began.reused()) return "reused";
  const bool is_older = step.began.attempt < task.attempts || step.finished_at < task.running_since;
  return step.replays() && is_older ? "replayed" : "live";
}

void add_files(JsonObject& view, const MessageContent& content) {
  if (!content.files().empty()) view["files"] = content.json().at("files");
}

JsonArray message_views(const std::vector<ToldMessage>& messages) {
  JsonArray views;
  for (const ToldMessage& message : messages)
    views.emplace_back(
        JsonObject{{"number", message.number}, {"sender", message.sender}, {"text", message.text}});
  return views;
}

void add_answer(JsonObject& view, const Step& step) {
  view["usage"] = json_of_usage(step.end.usage);
  if (const std::optional<Json>& prompt = step.began.as<ModelStep>()->prompt) view["prompt"] = *prompt;
  if (step.began.as<ModelStep>()->summarizes) view["summarizes"] = true;
  if (const auto& told = step.began.as<ModelStep>()->told; !told.empty())
    view["messages"] = message_views(told);
  if (!step.end.answer) return;
  view["text"] = step.end.answer->text;
  JsonArray& calls = view["calls"].emplace_array();
  for (const RequestedCall& call : step.end.answer->calls) {
    calls.emplace_back(JsonObject{{"tool", call.name}, {"arguments", arguments_of(call)}});
  }
}

JsonObject step_view(const Run& run, const Task& task, const Step& step) {
  const bool finished = step.end.outcome != StepOutcome::kOpen && step.end.outcome != StepOutcome::kWaiting;
  JsonObject view{{"step", step.number},
                  {"path", step.began.path.text()},
                  {"kind", name_of(step.began.kind())},
                  {"agent", json_or_null(step.began.agent)},
                  {"name", step.began.name},
                  {"attempt", step.began.attempt},
                  {"status", step_status(task, step)},
                  {"outcome", name_of(step.end.outcome)},
                  {"error", json_of_failure(step.end.failure)},
                  {"started_at", format_timestamp(step.began_at)},
                  {"ended_at", json_of_time(finished ? std::optional(step.finished_at) : std::nullopt)}};
  if (const auto& copy = step.began.stand_in; copy && copy->kind == StandInKind::kCopied)
    view["copied_from"] = JsonObject{{"run_id", copy->run_id}, {"step", copy->step}};
  if (step.began.kind() == StepKind::kModel) {
    add_answer(view, step);
    return view;
  }
  view["arguments"] = task.steps->arguments_of(step);
  if (step.began.kind() == StepKind::kTool) view["effect"] = name_of(step.began.effect());
  if (const auto* asked = step.began.as<ApprovalStep>())
    view["editable"] = !asked->stage && !step.began.agent.empty() && !task.is_undo() &&
                       (!step.began.external || asked->parameters);
  if (const WaitTarget* wait = step.began.wait()) view["waits_for"] = show(*wait);
  if (step.began.withheld()) view["withheld"] = true;
  if (!step.began.server().empty()) view["server"] = step.began.server();
  if (step.began.stage()) view["stage"] = name_of(*step.began.stage());
  if (!step.began.key().empty()) view["key"] = step.began.key();
  if (const auto* call = step.began.as<ToolStep>(); call != nullptr && call->reused && call->origin)
    view["reused_from"] = JsonObject{
        {"run_id", call->origin->run_id}, {"task", call->origin->task_id}, {"step", call->origin->step}};
  if (const auto* check = step.began.as<CheckStep>()) {
    const std::optional<CheckVerdict> verdict = verdict_of(step);
    view["check"] = JsonObject{{"task", run.task(check->task).id},
                               {"step", check->step},
                               {"verdict", verdict ? Json(name_of(*verdict)) : Json()},
                               {"evidence", verdict ? Json(evidence_of(step)) : Json()}};
  } else if (step.began.kind() == StepKind::kCompaction && step.end.result) {
    const Compaction compaction = decode_compaction(step.end.result->content.text());
    view["result"] = describe(compaction);
    if (!compaction.effects.empty()) view["effects_told"] = compaction.effects;
  } else if (step.end.result) {
    view["result"] = step.end.result->content.text();
    add_files(view, step.end.result->content);
  }
  if (step.began.continues() != kNoStep)
    view[step.began.reused() ? "reuses" : "resends"] = step.began.continues();
  return view;
}

JsonObject supersession_view(const StepsSuperseded& supersession) {
  return {{"cause", name_of(supersession.cause)},
          {"attempt", supersession.attempt},
          {"step", supersession.steps.front()},
          {"changed", JsonArray(supersession.parts.begin(), supersession.parts.end())},
          {"steps", JsonArray(supersession.steps.begin(), supersession.steps.end())},
          {"message", describe(supersession)}};
}

}  // namespace

JsonObject journal_view(const Run& run, const Task& task) {
  const StepLog& log = *task.steps;
  JsonObject view{
      {"run_id", run.id}, {"task", task.id}, {"state", name_of(task.state())}, {"attempts", task.attempts}};
  const bool has_prompt = log.inputs() != nullptr && !log.inputs()->target;
  view["prompt"] = has_prompt ? Json(log.inputs()->prompt.text()) : Json();
  if (task.session) view["session"] = task.session->key;
  if (!task.told.empty()) view["messages"] = message_views(task.told);
  JsonArray& steps = view["steps"].emplace_array();
  for (const Step& step : log.steps()) steps.emplace_back(step_view(run, task, step));
  JsonArray& supersessions = view["supersessions"].emplace_array();
  for (const StepsSuperseded& each : log.supersessions()) supersessions.emplace_back(supersession_view(each));
  JsonArray& effects = view["effects"].emplace_array();
  for (const auto& entry : log.ledger().entries()) effects.emplace_back(effect_view(log, entry.second));
  JsonArray& interrupts = view["interrupts"].emplace_array();
  for (const Interrupt& interrupt : run.interrupts) {
    if (interrupt.task == task.number) interrupts.emplace_back(interrupt_view(run, interrupt));
  }
  return view;
}

std::string step_label(const Step& step) {
  const StepBegan& began = step.began;
  if (began.kind() == StepKind::kDiscovery) return "discovery of " + began.name;
  if (began.kind() == StepKind::kAttachment) return "attachment " + began.name;
  if (began.kind() == StepKind::kCompaction) return call_label("compaction", began.agent);
  if (const auto* model = began.as<ModelStep>(); model != nullptr && model->summarizes)
    return call_label("summary", began.agent);
  const std::string label =
      (began.stage() ? "guardrail " : "") +
      call_label(began.kind() == StepKind::kModel
                     ? (began.as<ModelStep>()->fallback.empty() ? "model" : "fallback model " + began.name)
                     : began.name,
                 began.agent);
  if (began.kind() == StepKind::kCheck) return "check of " + label;
  return began.kind() == StepKind::kApproval ? "approval of " + label : label;
}

std::string describe(const StepsSuperseded& supersession) {
  std::string why;
  switch (supersession.cause) {
    case SupersedeCause::kDiverged:
      why = fmt::format("diverged: the {} changed", fmt::join(supersession.parts, " and the "));
      break;
    case SupersedeCause::kWithdrawn: why = "was withdrawn with its request for approval"; break;
    case SupersedeCause::kCleared: why = "was cleared"; break;
    case SupersedeCause::kInvalid: why = "gave an invalid final answer"; break;
    case SupersedeCause::kBlocked: why = "gave an output that a guardrail blocked"; break;
    case SupersedeCause::kUndone: why = "was undone"; break;
    case SupersedeCause::kUnasked: why = "was not asked for by the task's process this time"; break;
  }
  std::vector<StepNumber> steps = supersession.steps;
  std::ranges::sort(steps);
  return fmt::format("step {} {}; superseded {}", supersession.steps.front(), why, format_ranges(steps));
}

JsonObject effect_view(const StepLog& steps, const LedgerEntry& entry) {
  const Step& first = steps.step(entry.first);
  const EffectState state = entry.awaits_event ? EffectState::kInFlight : entry.state;
  return {{"step", entry.first},
          {"agent", json_or_null(first.began.agent)},
          {"tool", entry.tool.text()},
          {"arguments", steps.arguments_of(first)},
          {"state", entry.is_being_undone ? name_of(EffectMark::kUndoing) : name_of(state)},
          {"left_over", entry.left_over()},
          {"retired", entry.has_permit}};
}

std::string format_ranges(const std::vector<StepNumber>& numbers) {
  std::string text;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace perdure
