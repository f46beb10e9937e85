// The commands that show runs.

#include <fmt/format.h>

#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {

void note_next_page(const Console& console, const Json& page) {
  if (field(page, "next_cursor").is_null()) return;
  console.note(fmt::format("There are more: add --cursor {}", json_text(page, "next_cursor")));
}

ExitCode show_reply(Session& session, const Json& reply, const Console::Renderer& as_text) {
  session.let_go();
  session.console.print(reply, as_text);
  return ExitCode::kDone;
}

Result<ExitCode> do_runs(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  Json page;
  PERDURE_ASSIGN(const JsonArray runs,
                 session.get_all("runs", query_of(arguments, {"dag", "state", "since", "cursor"}),
                                 limit.value_or(Limits::kDefaultPage), page));
  show_reply(session, runs, [&](const Json& rows, const Terminal& terminal) {
    const JsonObject* counts = field(page, "counts").if_object();
    return render_runs(rows, terminal) +
           (counts == nullptr || counts->empty() ? "" : "\nIn all: " + render_counts(*counts) + "\n");
  });
  note_next_page(session.console, page);
  return ExitCode::kDone;
}

Result<ExitCode> do_status(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const Json status, session.get({"runs", *arguments.one("RUN")}));
  return show_reply(session, status, render_status);
}

Result<ExitCode> do_journal(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const Json journal,
                 session.get({"runs", *arguments.one("RUN"), "tasks", *arguments.one("TASK"), "journal"}));
  return show_reply(session, journal, render_journal);
}

Result<ExitCode> do_inbox(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  Json page;
  PERDURE_ASSIGN(const JsonArray interrupts,
                 session.get_all("interrupts", query_of(arguments, {"dag", "cursor"}),
                                 limit.value_or(Limits::kDefaultPage), page));
  StringPairs unfinished = query_of(arguments, {"dag"});
  unfinished.emplace_back("state", "running");
  Json runs_page;
  PERDURE_ASSIGN(const JsonArray runs, session.get_all("runs", unfinished, Limits::kDefaultPage, runs_page));
  for (const Json& run : runs) {
    if (field(run, "active") == true) continue;
    session.console.warn(
        fmt::format("run {0} was cut off, and may have questions once `perdure resume {0}` has looked at it",
                    json_text(run, "run_id")));
  }
  show_reply(session, interrupts, render_inbox);
  note_next_page(session.console, page);
  return ExitCode::kDone;
}

}  // namespace perdure
