// The commands that start a run, or let one go on.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/dag/params.hpp"
#include "engine/run/answers.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

Result<JsonObject> given_params(const Arguments& arguments) {
  JsonObject params;
  if (const auto file = arguments.one("--params-file")) {
    PERDURE_ASSIGN(const std::string bytes, read_input_file(*file));
    PERDURE_ASSIGN(params, parse_params_file(bytes, *file));
  }
  for (const std::string& param : arguments.all("--param")) {
    const std::size_t equals = param.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("--param takes NAME=VALUE, not \"{}\"", abbreviate(param, 60))};
    }
    if (find_invalid_utf8(param) != std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("--param {} is not UTF-8; convert it with iconv", param.substr(0, equals))};
    }
    params[param.substr(0, equals)] = param.substr(equals + 1);
  }
  return params;
}

Result<ExitCode> post_and_report(Session& session, const std::string& run_id, bool wait, const ApiPath& path,
                                 const JsonObject& body) {
  PERDURE_ASSIGN(const Json status,
                 act_and_follow(session, run_id, wait, [&] { return session.post(path, body); }));
  return report_run(session, status);
}

}  // namespace

Result<ExitCode> do_run(Session& session, const Arguments& arguments) {
  const CompiledDag compiled = load_dag_file(*arguments.one("FILE"));
  PERDURE_ASSIGN(const auto dag, valid_dag(compiled));
  for (const Problem& warning : compiled.problems) session.console.note(describe(warning));
  PERDURE_ASSIGN(JsonObject params, given_params(arguments));
  const auto now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  const std::string run_id = arguments.one("--run-id").value_or(make_run_id(dag->id, now));
  JsonObject body{{"run_id", run_id}, {"params", std::move(params)}};
  body["file"] = JsonObject{{"path", dag->source.path},
                            {"document", *parse_json(dag->source.document, Limits::kStoredNesting)}};
  if (const auto date = arguments.one("--date")) body["date"] = *date;
  session.may_create_store();
  PERDURE_ASSIGN(const Json status, act_and_follow(session, run_id, true, [&] {
                   auto started = session.post({"runs"}, body);
                   if (started) session.console.note(fmt::format("Run {} of {}", run_id, dag->id));
                   return started;
                 }));
  return report_run(session, status);
}

Result<ExitCode> do_resume(Session& session, const Arguments& arguments) {
  const std::string run_id = *arguments.one("RUN");
  return post_and_report(session, run_id, arguments.has("--wait"), {"runs", run_id, "resume"}, {});
}

Result<ExitCode> do_resolve(Session& session, const Arguments& arguments) {
  if (arguments.has("--ran") == arguments.has("--not-ran")) {
    return Error{errors::kUsage, "resolve takes one of --ran and --not-ran: find out first which is true"};
  }
  const std::string id = *arguments.one("ID");
  const auto parts = parse_interrupt_id(id);
  if (!parts) return no_such_interrupt(id);
  JsonObject body{{"outcome", arguments.has("--ran") ? "ran" : "not_ran"}};
  for (const std::string name : {"output", "note", "by"}) {
    if (const auto value = arguments.one("--" + name)) body[name] = *value;
  }
  return post_and_report(session, parts->first, arguments.has("--wait"), {"interrupts", id, "resolve"}, body);
}

}  // namespace perdure
