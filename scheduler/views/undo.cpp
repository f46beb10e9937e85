#include "scheduler/views/undo.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/undoing.hpp"
#include "engine/replay/waits.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/remedy_calls.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

std::string_view progress_of_undo(const Run& run) {
  if (!run.undo->has_begun) return "requested";
  const TaskState state = run.undo_task->state();
  if (!has_ended(state)) return state == TaskState::kWaiting ? "waiting" : "running";
  return state == TaskState::kSuccess ? "done" : "stopped";
}

// Fills in "plan", and perhaps "reason" and "request".
Result<void> forecast_undo_of(const Run& run, const RunEffect& effect, JsonObject& view) {
  const auto set = [&](std::string_view plan, const std::string& reason = {}) {
    view["plan"] = plan;
    view["reason"] = json_or_null(reason);
    return Result<void>();
  };
  const Step& call = effect.call();
  const CallRules rules = rules_of_call(run, *effect.task, call);
  const bool is_child = effect.entry->role == WaitRole::kChild;
  if (rules.remedies.is_kept) return set("keep");
  if (effect.entry->state == EffectState::kInFlight && !is_child)
    return set(rules.remedies.undo ? "undo" : "ask", "it is under way, and is left to end first");
  if (!is_child && is_in_doubt(*effect.task->steps, call))
    return set(rules.remedies.check ? "check" : "ask", "it may or may not have run, which is settled first");
  if (!is_child && !rules.remedies.undo) return set("ask", "it has no `undo`");
  PERDURE_ASSIGN(const std::string reuser, other_user_of(run, *effect.task, effect));
  if (!reuser.empty()) return set("ask", fmt::format("run {} has reused its result", reuser));
  if (is_child) {
    const std::string child = child_id_of(run, *effect.task, effect.task->steps->step(effect.entry->first));
    return set("child", fmt::format("run {} is undone in the same way", child));
  }
  const RemedyScope scope(run, *effect.task, call, rules);
  const Result<ToolCall> undo = scope.plan(rules.remedies.undo->action);
  if (!undo) return set("ask", "its `undo` cannot be made: " + undo.error().message);
  view["request"] = show(*undo);
  const std::optional<std::string> approval = approval_reason(rules.remedies.undo->approval, scope);
  return approval ? set("approval", *approval) : set("undo");
}

}  // namespace

JsonObject undo_view(const Run& run) {
  const RunUndo& undo = *run.undo;
  JsonArray effects;
  for (const auto& [address, noted] : undo.effects) {
    effects.emplace_back(JsonObject{{"task", run.task(address.first).id},
                                    {"step", address.second},
                                    {"tool", noted.tool},
                                    {"state", name_of(noted.mark)}});
  }
  const TaskNumber only = undo.request.task;
  return {{"state", progress_of_undo(run)},
          {"cause", name_of(undo.request.cause)},
          {"caller", json_or_null(undo.requested_by)},
          {"task", only == kWholeRun ? Json() : Json(run.task(only).id)},
          {"message", describe_undo(run)},
          {"effects", std::move(effects)}};
}

std::string describe_undo(const Run& run) {
  const RunUndo& undo = *run.undo;
  std::string text = count_of(undo.count(EffectMark::kUndone), "effect") + " undone";
  for (const auto& [mark, words] :
       {std::pair(EffectMark::kPartlyUndone, "in part"), std::pair(EffectMark::kKept, "kept"),
        std::pair(EffectMark::kUndoing, "not known yet")}) {
    if (const std::size_t count = undo.count(mark); count > 0) text += fmt::format(", {} {}", count, words);
  }
  return progress_of_undo(run) == "stopped" ? text + "; the undo stopped before its end" : text;
}

Result<JsonArray> undo_forecast(Run& run, TaskNumber only) {
  JsonArray forecasts;
  for (const RunEffect& effect : effects_to_undo(run, only)) {
    if (effect.entry == nullptr) {
      forecasts.emplace_back(JsonObject{{"task", effect.task->id},
                                        {"step", nullptr},
                                        {"tool", effect.task->def->id},
                                        {"arguments", nullptr},
                                        {"request", nullptr},
                                        {"plan", "ask"},
                                        {"reason", "it was marked as done"}});
      continue;
    }
    JsonObject view{{"task", effect.task->id},
                    {"step", effect.entry->first},
                    {"tool", effect.entry->latest_tool.text()},
                    {"arguments", effect.task->steps->arguments_of(effect.call())},
                    {"request", nullptr}};
    PERDURE_TRY(forecast_undo_of(run, effect, view));
    forecasts.emplace_back(std::move(view));
  }
  return forecasts;
}

}  // namespace perdure
