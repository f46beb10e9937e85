// The commands about the folder's DAGs.

#include <fmt/format.h>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

std::string dag_condition(const Json& dag) {
  if (field(dag, "runnable") != true) return "error";
  const std::string standing = field(dag, "paused") == true ? "paused" : "active";
  return items(dag, "errors").empty() ? standing : standing + ", on its last good version";
}

std::string render_dags(const Json& dags, const Terminal& terminal) {
  if (dags.get_array().empty()) return "No DAGs. `perdure serve --dags DIR` loads a folder of them.\n";
  std::vector<std::vector<std::string>> rows{{"DAG", "STATE", "SCHEDULE", "NEXT (UTC)", "FILE"}};
  std::string triggers;
  std::string errors;
  for (const Json& dag : dags.get_array()) {
    const bool has_zone = !field(dag, "schedule").is_null() && json_text(dag, "timezone") != "UTC";
    rows.push_back({cell(dag, "id"), dag_condition(dag),
                    cell(dag, "schedule") + (has_zone ? " " + cell(dag, "timezone") : ""),
                    time_cell(dag, "next_tick"), cell(dag, "file")});
    triggers += render_triggers(items(dag, "triggers"), cell(dag, "id") + ": ");
    for (const Json& error : items(dag, "errors")) {
      errors += fmt::format("{}:{}:{}: {}\n", cell(error, "file"), cell(error, "line"), cell(error, "column"),
                            printable(json_text(error, "message")));
    }
  }
  return terminal.table(rows) + (triggers.empty() ? "" : "\n" + triggers) +
         (errors.empty() ? "" : "\n" + errors);
}

std::string render_pause(const Json& dag, const Terminal& /*terminal*/) {
  if (field(dag, "paused") == true)
    return fmt::format("{} is paused: its schedule starts no runs{}.\n", cell(dag, "id"),
                       items(dag, "triggers").empty() ? "" : ", and its triggers' events wait");
  return fmt::format("{} is active{}.\n", cell(dag, "id"),
                     field(dag, "next_tick").is_null()
                         ? ""
                         : fmt::format("; its next tick is {} UTC", time_cell(dag, "next_tick")));
}

std::string render_backfill(const Json& backfill, const Terminal& terminal) {
  if (items(backfill, "runs").empty()) return "The schedule has no past tick between those dates.\n";
  std::vector<std::vector<std::string>> rows{
      {"RUN", field(backfill, "dry_run") == true ? "WOULD" : "ACTION", "STATE", ""}};
  for (const Json& run : items(backfill, "runs")) {
    rows.push_back(
        {cell(run, "run_id"), cell(run, "action"), cell(run, "state"), cell(field(run, "error"), "message")});
  }
  return terminal.table(rows);
}

Result<ExitCode> post_pausing(Session& session, const Arguments& arguments, const std::string& action) {
  PERDURE_ASSIGN(const Json dag, session.post({"dags", *arguments.one("DAG"), action}, {}));
  return show_reply(session, dag, render_pause);
}

}  // namespace

Result<ExitCode> do_dags(Session& session, const Arguments& /*arguments*/) {
  Json page;
  PERDURE_ASSIGN(const JsonArray dags, session.get_all("dags", {}, SIZE_MAX, page));
  return show_reply(session, dags, render_dags);
}

Result<ExitCode> do_pause(Session& session, const Arguments& arguments) {
  return post_pausing(session, arguments, "pause");
}
Result<ExitCode> do_unpause(Session& session, const Arguments& arguments) {
  return post_pausing(session, arguments, "unpause");
}

Result<ExitCode> do_backfill(Session& session, const Arguments& arguments) {
  JsonObject body = texts_of(arguments, {"from", "to", "reprocess"});
  PERDURE_ASSIGN(body["params"], given_params(arguments));
  PERDURE_ASSIGN(const auto at_once, number_option(arguments, "--max-active-runs"));
  if (at_once) body["max_active_runs"] = *at_once;
  body["dry_run"] = arguments.has("--dry-run");
  PERDURE_ASSIGN(Json backfill, session.post({"dags", *arguments.one("DAG"), "backfill"}, body));
  ExitCode code = ExitCode::kDone;
  for (Json& run : backfill.at("runs").as_array()) {
    if (!field(run, "error").is_null()) {
      code = ExitCode::kFailed;
    } else if (!arguments.has("--dry-run") && json_text(run, "action") != "skip" &&
               must_follow(session, arguments.has("--wait"))) {
      PERDURE_ASSIGN(const Json status, follow_run(session, std::string(json_text(run, "run_id"))));
      run.at("state") = field(status, "state");
      code = worse_of(code, exit_code_of(status));
    }
  }
  session.console.print(backfill, render_backfill);
  return code;
}

}  // namespace perdure
