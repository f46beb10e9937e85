// The commands that start a run, or let one go on.

#include <fmt/core.h>

#include "engine/commands/answers.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/cli/undoing.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

Result<ExitCode> post_and_report(Session& session, const std::string& run_id, bool wait, const ApiPath& path,
                                 const JsonObject& body) {
  PERDURE_ASSIGN(const Json status, post_and_follow(session, run_id, wait, path, body));
  return report_run(session, status);
}

// The id is chosen here, so that the run's events can be listened for before it starts.
Result<ExitCode> start_and_report(Session& session, const Arguments& arguments, const std::string& dag,
                                  bool wait, JsonObject body) {
  const auto now = wall_clock_now();
  const std::string run_id = arguments.one("--run-id").value_or(make_run_id(dag, now));
  body["run_id"] = run_id;
  PERDURE_ASSIGN(body["params"], given_params(arguments));
  if (const auto date = arguments.one("--date")) body["date"] = *date;
  PERDURE_ASSIGN(const Json status, post_and_follow(session, run_id, wait, {"runs"}, std::move(body),
                                                    fmt::format("Run {} of {}", run_id, dag)));
  return report_run(session, status);
}

Result<ExitCode> answer_and_report(Session& session, const Arguments& arguments, const std::string& answer,
                                   JsonObject body) {
  const std::string id = *arguments.one("ID");
  const auto parts = parse_interrupt_id(id);
  if (!parts) return no_such_interrupt(id);
  for (const auto& text : texts_of(arguments, {"output", "note", "by"})) body.insert(text);
  const bool wait = arguments.has("--wait");
  PERDURE_ASSIGN(const Json status,
                 post_and_follow(session, parts->first, wait, {"interrupts", id, answer}, std::move(body)));
  const ExitCode code = report_run(session, status);
  // To record the answer is all that can be done for a program's run.
  return json_text(status, "driver") == name_of(Driver::kLibrary) ? ExitCode::kDone : code;
}

}  // namespace

Result<ExitCode> do_run(Session& session, const Arguments& arguments) {
  const CompiledDag compiled = load_dag_file(*arguments.one("FILE"));
  PERDURE_ASSIGN(const auto dag, valid_dag(compiled));
  for (const Problem& warning : compiled.problems) session.console.note(describe(warning));
  session.may_create_store();
  return start_and_report(session, arguments, dag->id, true, {{"file", submitted_file(*dag)}});
}

Result<ExitCode> do_trigger(Session& session, const Arguments& arguments) {
  const std::string dag = *arguments.one("DAG");
  return start_and_report(session, arguments, dag, arguments.has("--wait"), {{"dag", dag}});
}

Result<ExitCode> do_cancel(Session& session, const Arguments& arguments) {
  if (arguments.has("--undo")) return undo_run(session, arguments, "cancel", {{"undo", true}});
  const std::string run_id = *arguments.one("RUN");
  if (arguments.has("--dry-run")) {
    PERDURE_ASSIGN(const Json forecast, session.post({"runs", run_id, "cancel"}, {{"dry_run", true}}));
    session.console.print(forecast, render_cancel_dry_run);
    return ExitCode::kDone;
  }
  PERDURE_ASSIGN(const Json status,
                 post_and_follow(session, run_id, arguments.has("--wait"), {"runs", run_id, "cancel"}, {}));
  report_run(session, status);
  return ExitCode::kDone;  // That the run did not succeed is what was asked for.
}

Result<ExitCode> do_mark(Session& session, const Arguments& arguments) {
  const std::string run_id = *arguments.one("RUN");
  JsonObject body = texts_of(arguments, {"output", "note"});
  body["state"] = *arguments.one("STATE");
  if (auto value = parse_json(arguments.one("--output").value_or(""))) body["output"] = *std::move(value);
  return post_and_report(session, run_id, arguments.has("--wait"),
                         {"runs", run_id, "tasks", *arguments.one("TASK"), "mark"}, body);
}

Result<ExitCode> do_approve(Session& session, const Arguments& arguments) {
  JsonObject body;
  if (const auto text = arguments.one("--args")) {
    auto edited = parse_json(*text);
    if (!edited || !edited->is_object()) {
      return Error{errors::kUsage, fmt::format("--args takes a JSON object with all the call's arguments: {}",
                                               edited ? "this is " + std::string(json_kind(*edited))
                                                      : edited.error().message)};
    }
    body["arguments"] = *std::move(edited);
  }
  return answer_and_report(session, arguments, "approve", std::move(body));
}

Result<ExitCode> do_reject(Session& session, const Arguments& arguments) {
  return answer_and_report(session, arguments, "reject", {});
}

Result<ExitCode> do_answer(Session& session, const Arguments& arguments) {
  const std::optional<std::string> text = arguments.one("--value");
  if (!text) return Error{errors::kUsage, "answer takes --value, with the answer as JSON or as plain text"};
  PERDURE_ASSIGN(Json value, json_or_text("--value", *text));
  return answer_and_report(session, arguments, "answer", {{"value", std::move(value)}});
}

Result<ExitCode> do_resolve(Session& session, const Arguments& arguments) {
  if (arguments.has("--ran") == arguments.has("--not-ran")) {
    return Error{errors::kUsage, "resolve takes one of --ran and --not-ran: find out first which is true"};
  }
  return answer_and_report(session, arguments, "resolve",
                           {{"outcome", arguments.has("--ran") ? "ran" : "not_ran"}});
}

}  // namespace perdure
