// `tell`, `sessions` and `file`.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string render_sessions(const Json& sessions, const Terminal& terminal) {
  std::vector<std::vector<std::string>> rows{{"DAG", "KEY", "LATEST RUN", "TASK", "TURN", "QUEUED"}};
  for (const Json& session : sessions.get_array()) {
    const Json& latest = field(session, "latest");
    rows.push_back({cell(session, "dag"), cell(session, "key"), cell(latest, "run_id"), cell(latest, "task"),
                    cell(latest, "state"), cell(session, "queued")});
  }
  return rows.size() == 1 ? "No sessions.\n" : terminal.table(rows);
}

std::string render_session(const Json& session, const Terminal& /*terminal*/) {
  std::string text = fmt::format("Session {} of {}{}\n", cell(session, "key"), cell(session, "dag"),
                                 field(session, "has_earlier") == true ? ", its latest turns" : "");
  for (const Json& turn : items(session, "turns")) {
    text +=
        fmt::format("\nRun {}, task {}: {}\n", cell(turn, "run_id"), cell(turn, "task"), cell(turn, "state"));
    text += indented(fmt::format("User: {}", json_text(turn, "prompt")), 2);
    for (const Json& effect : items(turn, "effects"))
      text += fmt::format("  Effect: {} {}, {}\n", cell(effect, "tool"), cell(effect, "arguments"),
                          cell(effect, "state"));
    if (!field(turn, "answer").is_null())
      text += indented(fmt::format("Agent: {}", json_text(turn, "answer")), 2);
  }
  for (const Json& queued : items(session, "queued"))
    text += fmt::format("\nRun {}, task {}: queued\n", cell(queued, "run_id"), cell(queued, "task"));
  return text;
}

}  // namespace

Result<ExitCode> do_tell(Session& session, const Arguments& arguments) {
  const std::string task = *arguments.one("TASK");
  PERDURE_ASSIGN(const Json status, session.post({"runs", *arguments.one("RUN"), "tasks", task, "tell"},
                                                 {{"text", *arguments.one("TEXT")}}));
  for (const Json& warning : items(status, "warnings")) session.console.warn(json_to_text(warning));
  return show_reply(session, status, [&](const Json& /*status*/, const Terminal& /*terminal*/) {
    return fmt::format("The agent of {} gets the message with its next request.\n",
                       one_line(task, Limits::kNameBytes));
  });
}

Result<ExitCode> do_sessions(Session& session, const Arguments& arguments) {
  StringPairs query = query_of(arguments, {"cursor"});
  if (const auto dag = arguments.one("DAG")) query.emplace_back("dag", *dag);
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  if (const auto key = arguments.one("KEY")) {
    query.emplace_back("key", *key);
    if (limit) query.emplace_back("limit", std::to_string(*limit));
    PERDURE_ASSIGN(const Json shown, session.get({"sessions", "turns"}, std::move(query)));
    return show_reply(session, shown, render_session);
  }
  Json page;
  PERDURE_ASSIGN(const JsonArray sessions,
                 session.get_all("sessions", query, limit.value_or(Limits::kDefaultPage), page));
  show_reply(session, sessions, render_sessions);
  note_next_page(session.console, page);
  return ExitCode::kDone;
}

Result<ExitCode> do_file(Session& session, const Arguments& arguments) {
  if (session.console.json || session.console.out.is_interactive())
    return Error{errors::kUsage,
                 "a file's bytes are not for a terminal or for --json; send them to a file, with > NAME"};
  PERDURE_ASSIGN(const ApiResponse response, session.get_raw({"files", *arguments.one("SHA256")}));
  session.let_go();
  session.console.out.write(response.body);
  return ExitCode::kDone;
}

}  // namespace perdure
