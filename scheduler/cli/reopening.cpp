// `retry`, `clear` and `resume`: the commands that take one run, or many.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/records/records.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {
namespace {

Result<JsonObject> reopen_body(const Arguments& arguments, const std::optional<std::string>& task) {
  JsonObject body;
  if (task) body["task"] = *task;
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

// A program's run that is ready to go on is as far as a command can take it.
ExitCode exit_code_after_reopening(const Json& status) {
  const bool is_ready = json_text(status, "driver") == name_of(Driver::kLibrary) &&
                        json_text(status, "state") == name_of(RunState::kQueued);
  return is_ready ? ExitCode::kDone : exit_code_of(status);
}

bool needs_resuming(const Json& run) {
  const std::string_view state = json_text(run, "state");
  return field(run, "held") == true ||
         (field(run, "active") != true &&
          (state == "queued" || state == "running" || field(run, "in_progress") == true));
}

// The one run that was named, or each that the filters match, oldest first.
class Reopening {
 public:
  Reopening(Session& session, const Arguments& arguments, std::string operation)
      : session_(session), arguments_(arguments), operation_(std::move(operation)) {}

  Result<ExitCode> run() {
    PERDURE_TRY(choose_runs());
    if (arguments_.has("--dry-run")) {
      PERDURE_ASSIGN(const JsonArray forecasts, forecast());
      return report(forecasts, render_dry_run);
    }
    if (operation_ == "clear" && !arguments_.has("--yes")) PERDURE_TRY(confirm());
    if (!in_bulk_) {
      PERDURE_ASSIGN(const Json status, post_and_follow(session_, runs_[0], arguments_.has("--wait"),
                                                        {"runs", runs_[0], operation_}, body_));
      const ExitCode code = report_run(session_, status);
      return operation_ == "resume" && json_text(status, "driver") != name_of(Driver::kLibrary)
                 ? code
                 : exit_code_after_reopening(status);
    }
    // All are set going before any is followed. As text, only the state of each is printed.
    if (!session_.console.json) body_["omit"] = kBriefStatus;
    PERDURE_ASSIGN(JsonArray statuses, post_to_each(body_));
    for (Json& status : statuses) {
      if (field(status, "active") != true || !must_follow(session_, arguments_.has("--wait"))) continue;
      PERDURE_ASSIGN(status, follow_run(session_, std::string(json_text(status, "run_id"))));
    }
    return report(statuses, [](const Json& status, const Terminal& terminal) {
      return fmt::format("{}: {}\n", cell(status, "run_id"), terminal.paint(cell(status, "state")));
    });
  }

 private:
  Result<void> choose_runs() {
    StringPairs filters = query_of(arguments_, {"dag", "state", "since"});
    const bool resumes = operation_ == "resume";
    in_bulk_ = !filters.empty() || arguments_.has("--all");
    if (in_bulk_ ? arguments_.has(resumes ? "RUN" : "TASK") : !arguments_.has("RUN")) {
      return Error{errors::kUsage, fmt::format("{} takes a RUN, or in its place {}", operation_,
                                               resumes ? "--all or --dag" : "--dag, --state or --since")};
    }
    if (resumes) filters.emplace_back("state", "queued,running,waiting,failed,cancelled");
    PERDURE_ASSIGN(body_, reopen_body(arguments_, arguments_.one(in_bulk_ ? "RUN" : "TASK")));
    if (!in_bulk_) {
      runs_ = {*arguments_.one("RUN")};
      return {};
    }
    Json page;
    PERDURE_ASSIGN(const JsonArray runs, session_.get_all("runs", filters, SIZE_MAX, page));
    // A misspelt name must not look like a night without failures.
    const JsonObject* counts = field(page, "counts").if_object();
    if (arguments_.has("--dag") && (counts == nullptr || counts->empty())) {
      PERDURE_TRY(session_.get({"dags", *arguments_.one("--dag")}));
    }
    for (const Json& run : runs) {
      if (field(run, "purged_at").is_null() && (resumes ? needs_resuming(run) : field(run, "fork").is_null()))
        runs_.emplace_back(json_text(run, "run_id"));
    }
    std::ranges::reverse(runs_);
    return {};
  }

  // In bulk, a run with nothing to take is left out, and one that is refused does not stop the others.
  Result<JsonArray> post_to_each(const JsonObject& body) {
    JsonArray replies;
    std::optional<Error> not_found;
    for (const std::string& run : runs_) {
      auto reply = session_.post({"runs", run, operation_}, body);
      if (reply) {
        for (const Json& warning : items(*reply, "warnings")) session_.console.warn(json_to_text(warning));
        replies.push_back(*std::move(reply));
        continue;
      }
      const Error& error = reply.error();
      const bool is_about_run = error.type == errors::kConflict || error.type == errors::kInvalidDag ||
                                error.type == errors::kUsage || error.type == errors::kStore ||
                                error.type == errors::kPurged;
      if (in_bulk_ && error.type == errors::kNotFound) not_found = error;
      if (in_bulk_ && (error.type == errors::kNoMatchingTask || error.type == errors::kNotFound)) continue;
      if (!in_bulk_ || !is_about_run) return error;
      replies.emplace_back(JsonObject{{"run_id", run}, {"error", json_of_error(error)}});
    }
    if (replies.empty() && not_found) return *not_found;  // Most likely the task is misspelt.
    return replies;
  }

  Result<JsonArray> forecast() {
    JsonObject body = body_;
    body["dry_run"] = true;
    return post_to_each(body);
  }

  std::string render_each(const JsonArray& replies, const Terminal& terminal,
                          const Console::Renderer& render) const {
    std::string text;
    for (const Json& reply : replies) {
      const Json& error = field(reply, "error");
      text += error.is_null()
                  ? render(reply, terminal)
                  : fmt::format("{}: {}\n{}", cell(reply, "run_id"), terminal.paint("error", "refused"),
                                indented(json_text(error, "message"), 2));
    }
    return text.empty() ? fmt::format("No matching run has anything to {}.\n", operation_) : text;
  }

  ExitCode report(const JsonArray& replies, const Console::Renderer& render) const {
    session_.console.print(
        in_bulk_ ? Json(replies) : replies.front(),
        [&](const Json&, const Terminal& terminal) { return render_each(replies, terminal, render); });
    ExitCode code = ExitCode::kDone;
    for (const Json& reply : replies) {
      if (field(reply, "dry_run") != true) code = worse_of(code, exit_code_after_reopening(reply));
    }
    return code;
  }

  Result<void> confirm() {
    PERDURE_ASSIGN(const bool agreed, session_.confirm("Clear?", [&]() -> Result<std::string> {
      PERDURE_ASSIGN(const JsonArray forecasts, forecast());
      return forecasts.empty() ? "" : render_each(forecasts, session_.console.err, render_dry_run);
    }));
    if (agreed) return {};
    return Error{errors::kConflict, "nothing was cleared"};
  }

  Session& session_;
  const Arguments& arguments_;
  std::string operation_;
  bool in_bulk_ = false;
  std::vector<std::string> runs_;
  JsonObject body_;
};

}  // namespace

Result<ExitCode> do_resume(Session& session, const Arguments& arguments) {
  return Reopening(session, arguments, "resume").run();
}
Result<ExitCode> do_retry(Session& session, const Arguments& arguments) {
  return Reopening(session, arguments, "retry").run();
}
Result<ExitCode> do_clear(Session& session, const Arguments& arguments) {
  return Reopening(session, arguments, "clear").run();
}

}  // namespace perdure
