// `fork` and `diff`.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/base/text.hpp"
#include "operators/wall_clock.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/chosen_runs.hpp"
#include "scheduler/cli/follow.hpp"
#include "scheduler/cli/options.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

Result<JsonObject> fork_body(const Arguments& arguments, const Dag* file) {
  JsonObject body = texts_of(arguments, {"task"});
  if (file != nullptr) body["file"] = submitted_file(*file);
  PERDURE_ASSIGN(body["params"], given_params(arguments));
  PERDURE_ASSIGN(const auto from_step, number_option(arguments, "--from-step"));
  if (from_step) body["from_step"] = *from_step;
  body["live"] = JsonArray(arguments.all("--live").begin(), arguments.all("--live").end());
  JsonObject& results = body["pretend"].emplace_object();
  for (const std::string& pretend : arguments.all("--pretend")) {
    const std::size_t equals = pretend.find('=');
    if (equals == 0 || equals == std::string::npos || find_invalid_utf8(pretend) != std::string::npos) {
      return Error{errors::kUsage,
                   fmt::format("--pretend takes NAME=RESULT in UTF-8, not \"{}\"", abbreviate(pretend, 60))};
    }
    results[pretend.substr(0, equals)] = pretend.substr(equals + 1);
  }
  return body;
}

std::string make_fork_id() { return make_run_id("fork", wall_clock_now()); }

// A change to the code of such a task would otherwise pass for one that changes nothing.
void warn_of_unchecked_tasks(const Console& console, const Json& diff, std::set<std::string>& named) {
  for (const Json& task : items(diff, "tasks")) {
    if (field(task, "unchecked") != true) continue;
    std::string name = cell(task, "id");
    for (std::size_t item = name.find('['); item != std::string::npos; item = name.find('['))
      name.erase(item, std::min(name.find("]/", item), name.size() - 1) + 1 - item);
    if (!named.insert(name).second) continue;
    console.warn(
        fmt::format("the process of task {0} was not started, and its output was copied; `perdure fork "
                    "--live {0}` runs it",
                    name));
  }
}

Result<Json> read_diff(Session& session, const std::string& first, const std::string& second,
                       std::set<std::string>& warned_of) {
  PERDURE_ASSIGN(Json diff, session.get({"runs", first, "diff", second}));
  warn_of_unchecked_tasks(session.console, diff, warned_of);
  return diff;
}

Result<ExitCode> fork_one(Session& session, const std::string& source, const std::string& id,
                          JsonObject body) {
  body["run_id"] = id;
  PERDURE_ASSIGN(const Json status,
                 post_and_follow(session, id, true, {"runs", source, "fork"}, std::move(body),
                                 fmt::format("Fork {} of run {}", id, source)));
  const ExitCode code = report_run(session, status);
  std::set<std::string> warned_of;
  if (const Result<Json> diff = read_diff(session, source, id, warned_of); diff && !session.console.json) {
    session.console.note(
        items(*diff, "changed").empty()
            ? fmt::format("Its calls and outputs are those of run {}.", source)
            : fmt::format("`perdure diff {} {}` shows what changed.", shell_word(source), id));
  }
  return code;
}

// Forks take no place under `max_active_runs`, so this is what keeps many from flooding a provider.
class ManyForks {
 public:
  ManyForks(Session& session, JsonObject body) : session_(session), body_(std::move(body)) {
    body_["omit"] = kBriefStatus;
  }

  Result<ExitCode> run(const std::vector<std::string>& sources) {
    std::size_t followed = 0;
    for (const std::string& source : sources) {
      PERDURE_TRY(start(source));
      if (forks_.size() - followed == Limits::kForksAtOnce)
        PERDURE_TRY(follow(forks_[followed++].get_object()));
    }
    while (followed < forks_.size()) PERDURE_TRY(follow(forks_[followed++].get_object()));
    show_reply(session_, JsonObject{{"changed", changed_}, {"forks", std::move(forks_)}}, render_forks);
    return code_;
  }

 private:
  // One that is refused does not stop the others.
  Result<void> start(const std::string& source) {
    const std::string id = make_fork_id();
    body_["run_id"] = id;
    const Result<Json> status = session_.post({"runs", source, "fork"}, body_);
    if (status) {
      forks_.emplace_back(JsonObject{{"source", source}, {"run_id", id}});
      return {};
    }
    const Error& error = status.error();
    if (error.type != errors::kUsage && error.type != errors::kNotFound && error.type != errors::kConflict &&
        error.type != errors::kPurged)
      return error;
    forks_.emplace_back(JsonObject{{"source", source}, {"error", json_of_error(error)}});
    code_ = ExitCode::kFailed;
    return {};
  }

  Result<void> follow(JsonObject& fork) {
    if (fork.contains("error")) return {};
    const std::string id = json_to_text(fork.at("run_id"));
    session_.console.note(fmt::format("Fork {} of run {}", id, json_to_text(fork.at("source"))));
    PERDURE_ASSIGN(const Json status, follow_run(session_, id));
    PERDURE_ASSIGN(const Json diff, read_diff(session_, json_to_text(fork.at("source")), id, warned_of_));
    code_ = worse_of(code_, exit_code_of(status));
    if (!items(diff, "changed").empty()) ++changed_;
    const auto has_stopped = [](const Json& task) {
      return json_text(field(task, "error"), "type") == errors::kForkStopped;
    };
    fork["state"] = field(status, "state");
    fork["stopped"] = std::ranges::any_of(items(status, "tasks"), has_stopped);
    fork["changed"] = field(diff, "changed");
    fork["source_usage"] = field(field(diff, "first"), "usage");
    fork["usage"] = field(field(diff, "second"), "usage");
    fork["paid"] = field(field(diff, "second"), "paid");
    return {};
  }

  Session& session_;
  JsonObject body_;
  JsonArray forks_;
  std::set<std::string> warned_of_;
  std::size_t changed_ = 0;
  ExitCode code_ = ExitCode::kDone;
};

}  // namespace

Result<ExitCode> do_fork(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const std::shared_ptr<const Dag> file, file_to_try(session, arguments));
  PERDURE_ASSIGN(JsonObject body, fork_body(arguments, file.get()));
  const bool is_one = arguments.all("RUN").size() == 1;
  if (!is_one && arguments.has("--run-id"))
    return Error{errors::kUsage, "--run-id names the fork of one RUN; leave it out to fork several"};
  PERDURE_ASSIGN(const std::vector<std::string> sources,
                 chosen_runs(session, arguments, "fork", file ? file->id : ""));
  if (is_one)
    return fork_one(session, sources.front(), arguments.one("--run-id").value_or(make_fork_id()),
                    std::move(body));
  if (!arguments.has("RUN") && !arguments.has("--yes")) {
    PERDURE_ASSIGN(const bool agreed, session.confirm("Fork?", [&]() -> Result<std::string> {
      return fmt::format("The filters match {}. Each fork pays for the answers that its run lacks.\n",
                         count_of(sources.size(), "run"));
    }));
    if (!agreed) return Error{errors::kConflict, "nothing was forked"};
  }
  return ManyForks(session, std::move(body)).run(sources);
}

Result<ExitCode> do_diff(Session& session, const Arguments& arguments) {
  std::set<std::string> warned_of;
  PERDURE_ASSIGN(const Json diff,
                 read_diff(session, *arguments.one("RUN"), *arguments.one("OTHER"), warned_of));
  return show_reply(session, diff, render_diff);
}

}  // namespace perdure
