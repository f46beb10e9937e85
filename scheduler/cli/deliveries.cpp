// What the command line shows of triggers and their events.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string render_deliveries(const Json& deliveries, const Terminal& terminal) {
  constexpr std::size_t kIdBytesShown = 40;
  std::vector<std::vector<std::string>> rows{{"CAME (UTC)", "DAG", "TRIGGER", "ID", "STATE", "RUN", ""}};
  for (const Json& delivery : deliveries.get_array()) {
    rows.push_back({time_cell(delivery, "received_at"), cell(delivery, "dag"), cell(delivery, "trigger"),
                    cell(delivery, "id", kIdBytesShown), cell(delivery, "state"), cell(delivery, "run_id"),
                    cell(delivery, "reason")});
  }
  return rows.size() == 1 ? "No trigger has had an event lately.\n" : terminal.table(rows);
}

std::string render_dropped(const Json& reply, const Terminal& /*terminal*/) {
  return fmt::format("Dropped {} of {}.\n",
                     count_of(field(reply, "dropped").to_number<std::size_t>(), "held event"),
                     cell(reply, "dag"));
}

}  // namespace

std::string render_triggers(const JsonArray& triggers, std::string_view prefix) {
  std::string lines;
  for (const Json& trigger : triggers) {
    const std::string_view kind = json_text(trigger, "kind");
    lines += fmt::format("{}trigger {} {} {} {}\n", prefix, cell(trigger, "name"),
                         json_text(trigger, "action") == "signal" ? "sends a signal" : "starts a run",
                         kind == "webhook" ? "on POST"
                         : kind == "run"   ? "after a run of"
                                           : "for each file",
                         cell(trigger, "source"));
  }
  return lines;
}

Result<ExitCode> do_deliveries(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const auto limit, number_option(arguments, "--limit"));
  StringPairs query = query_of(arguments, {"cursor"});
  if (const auto dag = arguments.one("DAG")) query.emplace_back("dag", *dag);
  Json page;
  PERDURE_ASSIGN(const JsonArray deliveries,
                 session.get_all("deliveries", query, limit.value_or(Limits::kDefaultPage), page));
  show_reply(session, deliveries, [&](const Json& rows, const Terminal& terminal) {
    const JsonObject* held = field(page, "held").if_object();
    return render_deliveries(rows, terminal) +
           (held == nullptr || held->empty() ? "" : "\nHeld: " + render_counts(*held) + "\n");
  });
  note_next_page(session.console, page);
  return ExitCode::kDone;
}

Result<ExitCode> do_drop_held(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const Json reply, session.post({"deliveries", "drop"}, {{"dag", *arguments.one("DAG")}}));
  return show_reply(session, reply, render_dropped);
}

}  // namespace perdure
