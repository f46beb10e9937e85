// `retry` and `clear`.

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "engine/base/text.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"

namespace perdure {
namespace {

Result<JsonObject> reopen_body(const Arguments& arguments) {
  JsonObject body;
  if (const auto task = arguments.one("TASK")) body["task"] = *task;
  for (const auto& [flag, key] :
       {std::pair("--downstream", "downstream"), std::pair("--upstream", "upstream"),
        std::pair("--only-failed", "only_failed")}) {
    if (arguments.has(flag)) body[key] = true;
  }
  PERDURE_ASSIGN(const auto from_step, number_option(arguments, "--from-step"));
  if (from_step) body["from_step"] = *from_step;
  JsonArray tools;
  for (const std::string& list : arguments.all("--repeat-effects")) {
    for (const std::string& tool : split(list, ',')) tools.emplace_back(tool);
  }
  if (!tools.empty()) {
    body["repeat_effects"] = std::move(tools);
  } else if (arguments.one("--repeat-effects") == "") {
    body["repeat_effects"] = true;
  }
  return body;
}

Result<Json> dry_run(Session& session, const ApiPath& path, JsonObject body) {
  body["dry_run"] = true;
  PERDURE_ASSIGN(Json forecast, session.post(path, body));
  for (const Json& warning : items(forecast, "warnings")) session.console.warn(json_to_text(warning));
  return forecast;
}

Result<void> confirm_clear(Session& session, const ApiPath& path, const JsonObject& body) {
  const Terminal& terminal = session.console.err;
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDERR_FILENO) != 1) return {};
  PERDURE_ASSIGN(const Json forecast, dry_run(session, path, body));
  session.let_go();  // So that Ctrl-C works at the prompt, and the store is not held while a person thinks.
  terminal.write(render_dry_run(forecast, terminal) + "\nClear? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  answer = lowercase(trim(answer));
  if (answer == "y" || answer == "yes") return {};
  return Error{errors::kConflict, "nothing was cleared"};
}

Result<ExitCode> reopen_run(Session& session, const Arguments& arguments, const std::string& operation) {
  const std::string run_id = *arguments.one("RUN");
  const ApiPath path{"runs", run_id, operation};
  PERDURE_ASSIGN(const JsonObject body, reopen_body(arguments));
  if (arguments.has("--dry-run")) {
    PERDURE_ASSIGN(const Json forecast, dry_run(session, path, body));
    session.console.print(forecast, render_dry_run);
    return ExitCode::kDone;
  }
  if (operation == "clear" && !arguments.has("--yes")) PERDURE_TRY(confirm_clear(session, path, body));
  PERDURE_ASSIGN(const Json status, act_and_follow(session, run_id, arguments.has("--wait"),
                                                   [&] { return session.post(path, body); }));
  return report_run(session, status);
}

}  // namespace

Result<ExitCode> do_retry(Session& session, const Arguments& arguments) {
  return reopen_run(session, arguments, "retry");
}
Result<ExitCode> do_clear(Session& session, const Arguments& arguments) {
  return reopen_run(session, arguments, "clear");
}

}  // namespace perdure
