#include "scheduler/cli/undoing.hpp"

#include <fmt/core.h>

#include <map>

#include "engine/records/records.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string render_undo_forecast(const Json& forecast, const Terminal& terminal) {
  constexpr std::size_t kShownBytes = 300;
  static const std::map<std::string_view, std::string_view> kPlans{
      {"undo", "is undone"},
      {"approval", "is undone once a person approves"},
      {"keep", "stands, as its `undo: keep` says"},
      {"check", "is checked"},
      {"ask", "a person is asked"},
      {"child", "is a child run"}};
  std::string text = items(forecast, "tasks").empty() ? "" : render_cancel_dry_run(forecast, terminal) + "\n";
  if (items(forecast, "undo").empty())
    return text + fmt::format("Run {} has no effect to undo.\n", cell(forecast, "run_id"));
  text += fmt::format("Run {} would be undone in this order:\n\n", cell(forecast, "run_id"));
  for (const Json& effect : items(forecast, "undo")) {
    const auto plan = kPlans.find(json_text(effect, "plan"));
    text += cell(effect, "task");
    if (!field(effect, "step").is_null()) {
      text += fmt::format(", step {}: {} {}", cell(effect, "step"), cell(effect, "tool"),
                          cell(effect, "arguments", kShownBytes));
    }
    text += fmt::format("\n  {}", plan == kPlans.end() ? "" : plan->second);
    if (!field(effect, "reason").is_null()) text += fmt::format(" ({})", cell(effect, "reason", kShownBytes));
    if (!field(effect, "request").is_null()) text += ": " + cell(effect, "request", kShownBytes);
    text += "\n";
  }
  return text;
}

ExitCode exit_code_of_undo(const Json& status) {
  const std::string_view state = json_text(field(status, "undo"), "state");
  if (state == "done" || field(status, "active") == true) return ExitCode::kDone;
  return state == "stopped" ? ExitCode::kFailed : ExitCode::kWaiting;
}

}  // namespace

Result<ExitCode> undo_run(Session& session, const Arguments& arguments, const std::string& route,
                          JsonObject body) {
  const std::string run_id = *arguments.one("RUN");
  const auto forecast = [&] {
    JsonObject rehearsed = body;
    rehearsed["dry_run"] = true;
    return session.post({"runs", run_id, route}, rehearsed);
  };
  if (arguments.has("--dry-run")) {
    PERDURE_ASSIGN(const Json planned, forecast());
    for (const Json& warning : items(planned, "warnings")) session.console.warn(json_to_text(warning));
    session.console.print(planned, render_undo_forecast);
    return ExitCode::kDone;
  }
  if (route == "undo" && !arguments.has("--yes")) {
    PERDURE_ASSIGN(const bool agreed, session.confirm("Undo?", [&]() -> Result<std::string> {
      PERDURE_ASSIGN(const Json planned, forecast());
      return render_undo_forecast(planned, session.console.err);
    }));
    if (!agreed) return Error{errors::kConflict, "nothing was undone"};
  }
  PERDURE_ASSIGN(const Json status,
                 post_and_follow(session, run_id, arguments.has("--wait"), {"runs", run_id, route}, body));
  report_run(session, status);
  if (json_text(status, "driver") == name_of(Driver::kLibrary) && field(status, "active") != true &&
      field(status, "ended_at").is_null()) {
    session.console.note(fmt::format(
        "The request is recorded. Only its program can undo run {}, and does so when it calls resume().",
        run_id));
    return ExitCode::kDone;
  }
  return exit_code_of_undo(status);
}

Result<ExitCode> do_undo(Session& session, const Arguments& arguments) {
  JsonObject body;
  if (const auto task = arguments.one("TASK")) body["task"] = *task;
  return undo_run(session, arguments, "undo", std::move(body));
}

}  // namespace perdure
