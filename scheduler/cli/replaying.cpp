// `replay`. It reads a stored run as its export too, so it is the same with a store and without.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/text.hpp"
#include "engine/commands/rehearsal.hpp"
#include "engine/dag/compile.hpp"
#include "engine/dag/params.hpp"
#include "journal/export.hpp"
#include "journal/record_codec.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/chosen_runs.hpp"
#include "scheduler/cli/export_files.hpp"
#include "scheduler/cli/options.hpp"
#include "scheduler/cli/render.hpp"
#include "scheduler/http/error_json.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

class Replayer {
 public:
  Replayer(Session& session, std::shared_ptr<const Dag> file, JsonObject params)
      : session_(session), file_(std::move(file)), params_(std::move(params)) {
    // As a run's params are, or the diff would show a secret.
    const SecretMask mask(file_->secret_names, *variables_);
    for (auto& param : params_) mask.apply_within(param.value());
  }

  Result<JsonObject> replay(const std::string& subject) {
    PERDURE_ASSIGN(const std::shared_ptr<const Run> source, read(subject));
    PERDURE_TRY(check_can_be_rehearsed(*source));
    PERDURE_ASSIGN(JsonObject params, resolve_params(*file_, params_for_fork(*source, *file_, params_)));
    // It is the file that is on trial, so a setting keeps the value that the run had.
    Environment::Variables variables = *variables_;
    for (const auto& setting : source->definitions.back().env.as_object())
      variables[setting.key()] = json_to_text(setting.value());
    PERDURE_ASSIGN(JsonObject env, read_settings(file_->secret_names, variables));
    const ReplayVerdict verdict = replay_run(source, {file_, std::move(params), std::move(env)});
    JsonObject view{{"run_id", source->id},
                    {"same", !verdict.difference},
                    {"requests", verdict.requests},
                    {"difference", nullptr},
                    {"unchecked", JsonArray(verdict.unchecked.begin(), verdict.unchecked.end())}};
    if (const std::optional<ReplayDifference>& difference = verdict.difference) {
      view["difference"] = JsonObject{{"task", json_or_null(difference->task)},
                                      {"step", difference->step == kNoStep ? Json() : Json(difference->step)},
                                      {"summary", difference->summary},
                                      {"diff", difference->diff}};
    }
    return view;
  }

 private:
  Result<std::shared_ptr<const Run>> read(const std::string& subject) {
    if (names_an_export(subject)) {
      PERDURE_ASSIGN(const ExportFile file, open_export(subject));
      return read_export(file.get(), subject);
    }
    PERDURE_ASSIGN(ApiResponse response, session_.get_raw({"runs", subject, "export"}));
    const ExportFile text(::fmemopen(response.body.data(), response.body.size(), "r"), std::fclose);
    PERDURE_CHECK(text != nullptr);
    return read_export(text.get(), "run " + subject);
  }

  // No record is applied before the whole chain has verified.
  Result<std::shared_ptr<const Run>> read_export(std::FILE* file, const std::string& name) {
    const auto refusal = [&](const Error& error) { return Error{error.type, name + ": " + error.message}; };
    std::vector<StoredRecord> records;
    const Result<ExportCheck> check = check_export(file, std::nullopt, [&](const StoredRecord& record) {
      if (record.envelope.channel != Channel::kLog) records.push_back(record);
    });
    if (!check) return refusal(check.error());
    if (check->found.fault)
      return refusal({errors::kUsage, describe(*check->found.fault) + "; export it again"});
    if (check->found.purged)
      return refusal({errors::kPurged, "its content was purged, so it cannot be replayed"});
    auto run = std::make_shared<Run>(check->run_id);
    const DagRestorer restorer = [this](const DagSource& source) { return restore(source); };
    for (const StoredRecord& stored : records) {
      const Result<Record> record = decode_record(stored, restorer);
      if (!record) return refusal(record.error());
      if (record->channel() == Channel::kSteps && !run->task(record->task).steps)
        run->task(record->task).steps = std::make_unique<StepLog>();
      apply(*run, *record);
    }
    return run;
  }

  // Runs in a row mostly have one definition.
  Result<std::shared_ptr<const Dag>> restore(const DagSource& source) {
    if (!latest_ || latest_->source != source) {
      PERDURE_ASSIGN(latest_, restore_dag(source));
    }
    return latest_;
  }

  Session& session_;
  const std::shared_ptr<const Dag> file_;
  JsonObject params_;
  const Environment::Snapshot variables_ = Environment::of_process()->snapshot();
  std::shared_ptr<const Dag> latest_;
};

std::string render_replayed_run(const Json& run, const Terminal& terminal) {
  const std::string id = cell(run, "run_id");
  if (const Json& error = field(run, "error"); !error.is_null())
    return fmt::format("{}: {}\n{}", id, terminal.paint("error", "refused"),
                       indented(json_text(error, "message"), 2));
  const Json& difference = field(run, "difference");
  if (difference.is_null()) {
    std::vector<std::string> unchecked;
    for (const Json& task : items(run, "unchecked")) unchecked.push_back(printable(json_to_text(task)));
    return fmt::format("{}: {} ({}{})\n", id, terminal.paint("success", "same"),
                       count_of(count_in(run, "requests"), "request"),
                       unchecked.empty()
                           ? ""
                           : fmt::format("; the steps of {} were not checked", fmt::join(unchecked, ", ")));
  }
  return fmt::format("{}: {}{}{}: {}\n{}", id, terminal.paint("failed", "differs"),
                     field(difference, "task").is_null() ? "" : " in task " + cell(difference, "task"),
                     field(difference, "step").is_null() ? "" : ", step " + cell(difference, "step"),
                     cell(difference, "summary", 2000),
                     render_line_diff(json_text(difference, "diff"), terminal));
}

std::string render_replay(const Json& verdict, const Terminal& terminal) {
  const JsonArray& runs = items(verdict, "runs");
  std::string text;
  for (const Json& run : runs) text += render_replayed_run(run, terminal);
  if (runs.size() == 1) return text;
  const std::uint64_t refused = count_in(verdict, "refused");
  return fmt::format("{}\n{} of {} would differ{}.\n", text, count_in(verdict, "different"),
                     count_of(runs.size(), "run"),
                     refused == 0 ? "" : fmt::format(", and {} could not be replayed", refused));
}

}  // namespace

Result<ExitCode> do_replay(Session& session, const Arguments& arguments) {
  PERDURE_ASSIGN(const std::shared_ptr<const Dag> file, file_to_try(session, arguments));
  if (!file) return Error{errors::kUsage, "replay takes --file, with the DAG file to try"};
  PERDURE_ASSIGN(JsonObject params, given_params(arguments));
  PERDURE_ASSIGN(const std::vector<std::string> subjects,
                 chosen_runs(session, arguments, "replay", file->id));
  Replayer replayer(session, file, std::move(params));
  JsonArray runs;
  std::size_t different = 0;
  std::size_t refused = 0;
  for (const std::string& subject : subjects) {
    Result<JsonObject> run = replayer.replay(subject);
    if (!run && subjects.size() == 1) return run.error();
    if (!run) ++refused;
    if (run && run->at("same") != true) ++different;
    runs.emplace_back(run ? *std::move(run)
                          : JsonObject{{"run_id", subject}, {"error", json_of_error(run.error())}});
  }
  const bool is_same = different + refused == 0;
  show_reply(
      session,
      JsonObject{
          {"same", is_same}, {"different", different}, {"refused", refused}, {"runs", std::move(runs)}},
      render_replay);
  return is_same ? ExitCode::kDone : ExitCode::kFailed;
}

}  // namespace perdure
