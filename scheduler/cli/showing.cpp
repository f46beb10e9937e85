// The commands that show runs.

#include <fmt/format.h>

#include <charconv>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

StringPairs query_of(const Arguments& arguments, std::initializer_list<std::string> names) {
  StringPairs query;
  for (const std::string& name : names) {
    if (arguments.has("--" + name))
      query.emplace_back(name, fmt::format("{}", fmt::join(arguments.all("--" + name), ",")));
  }
  return query;
}

// A pager may keep the text for long, and the store should not be held meanwhile.
ExitCode show_reply(Session& session, const Json& reply, const Console::Renderer& as_text) {
  session.let_go();
  session.console.print(reply, as_text);
  return ExitCode::kDone;
}

Result<ExitCode> show_of_task(Session& session, const Arguments& arguments, const std::string& what,
                              const Console::Renderer& as_text) {
  PERDURE_ASSIGN(const Json reply,
                 session.get({"runs", *arguments.one("RUN"), "tasks", *arguments.one("TASK"), what}));
  return show_reply(session, reply, as_text);
}

}  // namespace

Result<std::optional<std::uint32_t>> number_option(const Arguments& arguments, std::string_view flag) {
  const std::optional<std::string> given = arguments.one(flag);
  if (!given) return std::nullopt;
  const std::string_view text = *given;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end()) return number;
  return Error{errors::kUsage,
               fmt::format("{} takes a whole number, not \"{}\"", flag, abbreviate(text, 60))};
}

Result<ExitCode> do_runs(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  Json page;
  PERDURE_ASSIGN(const JsonArray runs,
                 session.get_all("runs", query_of(arguments, {"dag", "state", "since", "cursor"}),
                                 limit.value_or(Limits::kDefaultPage), page));
  show_reply(session, runs, [&](const Json& rows, const Terminal& terminal) {
    std::vector<std::string> counts;
    if (const JsonObject* by_state = field(page, "counts").if_object()) {
      for (const auto& count : *by_state)
        counts.push_back(to_json(count.value()) + " " + terminal.paint(count.key()));
    }
    return render_runs(rows, terminal) +
           (counts.empty() ? "" : fmt::format("\nIn all: {}\n", fmt::join(counts, ", ")));
  });
  if (!field(page, "next_cursor").is_null()) {
    session.console.note(fmt::format("There are more: add --cursor {}", json_text(page, "next_cursor")));
  }
  return ExitCode::kDone;
}

Result<ExitCode> do_status(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const Json status, session.get({"runs", *arguments.one("RUN")}));
  return show_reply(session, status, render_status);
}

Result<ExitCode> do_logs(Session& session, const Arguments& arguments) {
  return show_of_task(session, arguments, "logs", render_logs);
}

Result<ExitCode> do_journal(Session& session, const Arguments& arguments) {
  return show_of_task(session, arguments, "journal", render_journal);
}

Result<ExitCode> do_inbox(Session& session, const Arguments& arguments) {
  Json page;
  PERDURE_ASSIGN(const JsonArray interrupts,
                 session.get_all("interrupts", query_of(arguments, {"dag"}), SIZE_MAX, page));
  StringPairs unfinished = query_of(arguments, {"dag"});
  unfinished.emplace_back("state", "running");
  PERDURE_ASSIGN(const JsonArray runs, session.get_all("runs", unfinished, Limits::kDefaultPage, page));
  for (const Json& run : runs) {
    if (field(run, "active") == true) continue;
    session.console.warn(
        fmt::format("run {0} was cut off, and may have questions once `perdure resume {0}` has looked at it",
                    json_text(run, "run_id")));
  }
  return show_reply(session, interrupts, render_inbox);
}

}  // namespace perdure
