#include "scheduler/cli/follow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "scheduler/cli/progress.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

// Only a terminal shows text as it is written.
Result<std::unique_ptr<EventReader>> listen_to_run(Session& session, const std::string& run_id) {
  StringPairs query{{"run", run_id}};
  if (session.console.err.is_interactive()) query.emplace_back("type", kEventsWithText);
  return session.listen(std::move(query));
}

// Shows events until the run is let go or the stream ends.
void show_until_released(const Session& session, EventReader& events, Progress& progress) {
  constexpr std::chrono::milliseconds kRedraw(100);
  auto next_draw = std::chrono::steady_clock::now();
  std::string data;
  while (!session.must_stop_following()) {
    const EventReader::Got got = events.next(data, kRedraw);
    if (got == EventReader::Got::kEnd) return;
    if (got == EventReader::Got::kEvent) {
      const auto event = parse_json(data);
      if (event && json_text(*event, "type") == "released") return;
      if (event) progress.show(*event);
    }
    if (const auto now = std::chrono::steady_clock::now(); now >= next_draw) {
      progress.flush();
      next_draw = now + kRedraw;
    }
  }
}

void show_those_sent(EventReader& events, Progress& progress) {
  std::string data;
  while (events.next(data, {}) == EventReader::Got::kEvent) {
    if (const auto event = parse_json(data)) progress.show(*event);
  }
}

Json after_notifications(Session& session, const Json& status) {
  const auto is_pending = [](const Json& notification) {
    return json_text(notification, "state") == "pending";
  };
  if (std::ranges::none_of(items(status, "notifications"), is_pending) || !session.finish_own_work())
    return status;
  Result<Json> latest = session.get({"runs", std::string(json_text(status, "run_id"))});
  if (!latest) {
    session.console.warn("the run may have moved on: " + latest.error().message);
    return status;
  }
  if (const Json* warnings = json_member(status, "warnings")) latest->get_object()["warnings"] = *warnings;
  return *std::move(latest);
}

// `act` makes the first request, for a brief status if its argument says so.
Result<Json> act_and_follow(Session& session, const std::string& run_id, bool wait,
                            const std::function<Result<Json>(bool brief)>& act) {
  // Listening comes first, so that no event is missed.
  PERDURE_ASSIGN(auto events, listen_to_run(session, run_id));
  const unsigned connection = session.connections();
  bool is_brief = must_follow(session, wait);
  PERDURE_ASSIGN(Json status, act(is_brief));
  const JsonArray warnings = items(status, "warnings");
  for (const Json& warning : warnings) session.console.warn(json_to_text(warning));
  if (!is_brief && !must_follow(session, wait)) return status;

  Progress progress(session.console.err);
  const bool follows = must_follow(session, wait);
  for (bool listening = connection == session.connections(); follows && field(status, "active") == true;
       listening = false) {
    if (!listening) {
      PERDURE_ASSIGN(events, listen_to_run(session, run_id));
      PERDURE_ASSIGN(status, session.get({"runs", run_id}, {{"omit", kBriefStatus}}));
      is_brief = true;
      if (field(status, "active") != true) break;
    }
    show_until_released(session, *events, progress);
    const bool was_signalled = session.must_stop_following() && session.finish_own_work();
    PERDURE_ASSIGN(status, session.get({"runs", run_id}));
    is_brief = false;
    if (was_signalled && field(status, "active") == true) {
      return Error{errors::kConflict, fmt::format("a signal ended the wait, and run {0} goes on in another "
                                                  "process; `perdure cancel {0}` stops it",
                                                  run_id)};
    }
  }
  if (is_brief) {
    PERDURE_ASSIGN(status, session.get({"runs", run_id}));
  }
  show_those_sent(*events, progress);
  if (!warnings.empty()) status.get_object()["warnings"] = warnings;
  return status;
}

}  // namespace

Result<Json> post_and_follow(Session& session, const std::string& run_id, bool wait, const ApiPath& path,
                             JsonObject body, std::string_view heading) {
  return act_and_follow(session, run_id, wait, [&](bool brief) {
    if (brief) body["omit"] = kBriefStatus;
    auto status = session.post(path, body);
    if (status && !heading.empty() && must_follow(session, wait)) session.console.note(heading);
    return status;
  });
}

Result<Json> follow_run(Session& session, const std::string& run_id) {
  return act_and_follow(session, run_id, true, [&](bool /*brief*/) {
    return session.get({"runs", run_id}, {{"omit", kBriefStatus}});
  });
}

bool must_follow(const Session& session, bool wait) { return wait || !session.has_daemon(); }

ExitCode worse_of(ExitCode one, ExitCode other) {
  return one == ExitCode::kFailed || other == ExitCode::kDone ? one : other;
}

ExitCode report_run(Session& session, const Json& status) {
  const Json latest = after_notifications(session, status);
  session.console.print(latest, render_status);
  return exit_code_of(latest);
}

ExitCode exit_code_of(const Json& status) {
  const std::string_view state = json_text(status, "state");
  if (state == "success" || field(status, "active") == true) return ExitCode::kDone;
  const bool is_blocked =
      field(status, "held") == true || field(field(status, "concurrency"), "granted") == false;
  return state == "waiting" || (is_blocked && field(status, "ended_at").is_null()) ? ExitCode::kWaiting
                                                                                   : ExitCode::kFailed;
}

}  // namespace perdure
