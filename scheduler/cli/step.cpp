// `perdure step`: a client of the step protocol for shell scripts.

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "engine/base/digest.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/replay/proof.hpp"
#include "operators/environment.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/step_client.hpp"
#include "scheduler/cli/step_process.hpp"
#include "scheduler/cli/step_remedies.hpp"
#include "scheduler/cli/step_wait.hpp"

namespace perdure {
namespace {

Result<std::string> read_step_input() {
  std::string input(Limits::kFileBytes + 1, '\0');
  input.resize(std::fread(input.data(), 1, input.size(), stdin));
  if (input.size() <= Limits::kFileBytes) return input;
  return Error{errors::kPayloadTooLarge,
               fmt::format("--stdin records at most {} MiB; pass the name of a file instead",
                           Limits::kFileBytes / Limits::kMiB)};
}

// A digest of what the command gets besides its words: its variables, its folder and, unless that is
// recorded, the file or pipe that it reads.
std::string step_context(bool records_input) {
  std::error_code ignored;
  JsonArray parts{std::filesystem::current_path(ignored).string()};
  constexpr auto kSetByShells = names("_", "SHLVL", "PWD", "OLDPWD");
  const auto variables = Environment::of_process()->snapshot();
  for (const auto& [name, value] : *variables) {
    if (std::ranges::count(kSetByShells, name) == 0 && name != kWithinStepVariable)
      parts.emplace_back(JsonArray{name, value});
  }
  if (struct stat input{}; !records_input && ::fstat(STDIN_FILENO, &input) == 0)
    parts.emplace_back(JsonArray{input.st_dev, input.st_ino});
  return to_hex(sha256({to_json(parts)}));
}

Result<JsonObject> step_intent(const Arguments& arguments, const std::optional<std::string>& input) {
  const std::vector<std::string>& command = arguments.all("COMMAND");
  JsonObject given{{"command", JsonArray(command.begin(), command.end())}};
  if (input) given["stdin"] = *input;
  // Two calls that differ only in bytes that JSON cannot hold would pass for one.
  if (!std::ranges::all_of(command, is_utf8) || (input && !is_utf8(*input)))
    return Error{errors::kUsage, "a step's arguments must be UTF-8 text; pass other data in a file"};
  JsonObject intent = texts_of(arguments, {"effect", "key"});
  if (const auto on_error = arguments.one("--on-error")) intent["on_error"] = *on_error;
  intent["name"] = *arguments.one("NAME");
  intent["arguments"] = std::move(given);
  intent["context"] = step_context(input.has_value());
  if (arguments.has("--approval")) intent["approval"] = "always";
  for (const auto& member : remedies_of_step(arguments)) intent.insert(member);
  return intent;
}

JsonObject step_outcome(const StepProcessEnd& end) {
  const ToolReply& reply = end.reply;
  if (reply.delivery == Delivery::kUnknown || reply.delivery == Delivery::kNotSent)
    return {{"outcome", reply.delivery == Delivery::kUnknown ? "unknown" : "not_sent"},
            {"error", reply.failure.message}};
  const std::string output = note_replaced_bytes(repair_utf8(reply.output), is_utf8(reply.output));
  JsonObject outcome{{"outcome", "succeeded"}, {"result", output}};
  if (reply.delivery != Delivery::kSucceeded) {
    outcome = {{"outcome", "errored"},
               {"result", to_json(JsonObject{{"exit_code", end.exit_code}, {"output", output}})},
               {"error", reply.failure.message}};
    outcome["saw"].emplace_array().emplace_back(JsonObject{{"exit_code", end.exit_code}});
  }
  if (to_json(outcome).size() <= Limits::kPayloadBytes) return outcome;
  return {{"outcome", "unknown"},
          {"error", fmt::format("it printed more than the limit of {} MiB; write large results to a file",
                                Limits::kPayloadBytes / Limits::kMiB)}};
}

void hand_on_idempotency_key(const std::string& key) {
  if (key.empty()) {
    ::unsetenv("PERDURE_IDEMPOTENCY_KEY");
  } else {
    ::setenv("PERDURE_IDEMPOTENCY_KEY", key.c_str(), 1);
  }
}

// An exit code of the command's is passed on, although the enum has no name for it.
ExitCode report_step_failure(const Console& console, const StepProcessEnd& end, std::string_view why) {
  if (end.reply.delivery != Delivery::kUnknown) console.out.write(end.reply.output);
  const bool has_exited =
      end.reply.delivery == Delivery::kErrored || end.reply.delivery == Delivery::kRefused;
  if (!has_exited && !why.empty()) console.note(fmt::format("error: {}", why));
  // That this command had no effect must not pass for the word of the whole script.
  const bool hides_code = end.exit_code == kExitCodeOfNoEffect || (end.exit_code == 0 && !why.empty());
  return static_cast<ExitCode>(hides_code ? 1 : end.exit_code);
}

ExitCode report_kept_error(const Console& console, const Json& reply, bool is_live) {
  const auto kept = parse_json(json_text(reply, "result"));
  const std::uint64_t code = kept ? count_in(*kept, "exit_code") : 0;
  if (kept) console.out.write(json_text(*kept, "output"));
  if (!is_live) {
    console.note(
        fmt::format("error: {0}. This is the recorded error of step {1}; `perdure clear RUN TASK --from-step "
                    "{1}` runs it again",
                    json_text(field(reply, "error"), "message"), count_in(reply, "step")));
  }
  return code == 0 ? ExitCode::kFailed : static_cast<ExitCode>(code);
}

bool is_output_discarded() {
  struct stat output{};
  struct stat null{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && ::stat("/dev/null", &null) == 0 && S_ISCHR(output.st_mode) &&
         output.st_rdev == null.st_rdev;
}

Result<ExitCode> report_step_result(const Console& console, std::string_view result) {
  if (const auto checked = check_is_text(result); !checked && !is_output_discarded()) {
    return Error{checked.error().type,
                 checked.error().message +
                     ". The command has succeeded; to go on without its output, send that to /dev/null"};
  }
  console.out.write(result);
  return ExitCode::kDone;
}

Result<ExitCode> step_outside_a_task(const Console& console, const Arguments& arguments) {
  if (arguments.has("--approval"))
    return Error{errors::kUsage, "this step needs approval, and nobody can be asked outside a task"};
  if (arguments.has("--key") && !environment_value("PERDURE_RUN_ID").empty())
    return Error{errors::kUsage,
                 "only a task's own process has steps, so --key would not hold here; give the tool a `key`"};
  console.warn("this is not the process of a task, so the step is not recorded");
  const StepProcessEnd end = run_step_process(arguments.all("COMMAND"), std::nullopt);
  return report_step_failure(console, end, json_text(step_outcome(end), "error"));
}

}  // namespace

Result<ExitCode> do_step(Session& session, const Arguments& arguments) {
  const Console& console = session.console;
  PERDURE_TRY(check_step_options(arguments));
  if (!arguments.has("COMMAND")) return do_step_wait(console, arguments);
  if (arguments.one("--on-error").value_or("fail") != "fail")
    return Error{errors::kUsage, "the only value of --on-error is fail"};
  PERDURE_TRY(check_remedy_options(arguments));
  if (!StepClient::is_in_task()) return step_outside_a_task(console, arguments);
  PERDURE_ASSIGN(const StepClient client, StepClient::open());
  std::optional<std::string> input;
  if (arguments.has("--stdin")) {
    PERDURE_ASSIGN(input, read_step_input());
  }
  PERDURE_ASSIGN(const JsonObject intent, step_intent(arguments, input));
  PERDURE_ASSIGN(Json reply, client.begin({"steps"}, intent));
  StepProcessEnd end;
  const off_t input_start = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
  for (bool is_resend = false; json_text(reply, "verdict") == "go"; is_resend = true) {
    const std::string step = std::to_string(count_in(reply, "step"));
    const std::string key(json_text(reply, "idempotency_key"));
    std::unique_ptr<EventReader> hold;
    if (!key.empty()) {
      PERDURE_ASSIGN(hold, client.hold(step));
    }
    if (is_resend && !input && ::lseek(STDIN_FILENO, input_start, SEEK_SET) < 0) {
      end.reply = {Delivery::kNotSent,
                   {},
                   {.message = end.reply.failure.message +
                               ", and its standard input cannot be read again; give it with --stdin"}};
    } else {
      if (const Json& delay = field(reply, "delay_seconds"); delay.is_number())
        std::this_thread::sleep_for(std::chrono::duration<double>(delay.to_number<double>()));
      hand_on_idempotency_key(key);
      ::setenv(kWithinStepVariable, step.c_str(), 1);
      end = run_step_process(arguments.all("COMMAND"), input);
    }
    PERDURE_ASSIGN(reply, client.post({"steps", step, "finish"}, step_outcome(end)));
  }
  const std::string_view why = json_text(field(reply, "error"), "message");
  if (json_text(reply, "verdict") == "wait") return report_pause(console, reply);
  if (field(reply, "rejected") == true) return step_rejection(*arguments.one("NAME"), reply);
  if (json_text(reply, "outcome") == "errored") return report_kept_error(console, reply, end.exit_code != 0);
  if (json_text(reply, "outcome") != "succeeded") return report_step_failure(console, end, why);
  return report_step_result(console, json_text(reply, "result"));
}

}  // namespace perdure
