#include "scheduler/cli/step_wait.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/calls/render_wait.hpp"
#include "operators/environment.hpp"
#include "scheduler/cli/options.hpp"
#include "scheduler/cli/step_client.hpp"

namespace perdure {
namespace {

constexpr auto kDeclinedExit = static_cast<ExitCode>(4);
constexpr auto kChildFailedExit = static_cast<ExitCode>(5);
constexpr auto kTimedOutExit = static_cast<ExitCode>(124);  // As from timeout(1).

struct StepForm {
  std::string_view option;
  std::string_view member;  // Of the request, for a wait.
  std::vector<std::string_view> takes;
};

const std::vector<StepForm>& step_forms() {
  static const std::vector<StepForm> kForms{
      {"COMMAND",
       "",
       {"--effect", "--approval", "--key", "--on-error", "--stdin", "--check", "--undo", "--undo-check",
        "--undo-approval", "--lands-within"}},
      {"--sleep", "sleep", {"--parallel"}},
      {"--wait-for", "signal", {"--key", "--timeout", "--parallel"}},
      {"--ask", "question", {"--schema", "--timeout", "--parallel"}},
      {"--dag", "dag", {"--param", "--params-file", "--timeout", "--parallel"}}};
  return kForms;
}

Result<JsonObject> wait_intent(const Arguments& arguments) {
  JsonObject intent = texts_of(arguments, {"key", "timeout"});
  intent["name"] = *arguments.one("NAME");
  intent["parallel"] = arguments.has("--parallel");
  for (const StepForm& form : step_forms()) {
    if (const auto value = arguments.one(form.option)) intent[form.member] = *value;
  }
  // Two keys that differ only in bytes that JSON cannot hold would pass for one.
  if (!std::ranges::all_of(intent, [](const auto& member) { return is_utf8(json_to_text(member.value())); }))
    return Error{errors::kUsage, "a step's arguments must be UTF-8 text"};
  if (const auto schema = arguments.one("--schema")) {
    PERDURE_ASSIGN(intent["schema"], json_or_text("--schema", *schema));
  }
  if (arguments.has("--dag")) {
    PERDURE_ASSIGN(intent["params"], given_params(arguments));
  }
  if (auto within = parse_json(environment_value(kWithinStepVariable))) intent["within"] = *std::move(within);
  return intent;
}

Result<ExitCode> wait_outside_a_task(const Console& console, const Arguments& arguments) {
  const std::optional<std::string> length = arguments.one("--sleep");
  if (!length) {
    return Error{
        errors::kUsage,
        "only the process of a `command` or `shell` task can wait for a signal, an answer or a child run"};
  }
  const Result<SleepWait> sleep = parse_sleep(*length);
  if (!sleep) return Error{errors::kUsage, "--sleep: " + sleep.error().message};
  console.warn("this is not the process of a task, so the sleep is not recorded");
  const auto now = std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  std::this_thread::sleep_for(sleep->until ? *sleep->until - now : sleep->length);
  return ExitCode::kDone;
}

ExitCode report_failed_wait(const Console& console, const Arguments& arguments, const Json& error) {
  const std::string type(json_text(error, "type"));
  const ExitCode otherwise = console.refuse({type, std::string(json_text(error, "message"))});
  if (arguments.has("--dag")) return type == errors::kTimeout ? kTimedOutExit : kChildFailedExit;
  if (type == errors::kTimeout || type == errors::kInterruptTimeout) return kTimedOutExit;
  return type == errors::kRejected ? kDeclinedExit : otherwise;
}

}  // namespace

Result<void> check_step_options(const Arguments& arguments) {
  const auto is_given = [&](const StepForm& form) { return arguments.has(form.option); };
  if (std::ranges::count_if(step_forms(), is_given) != 1) {
    return Error{
        errors::kUsage,
        "the command to run goes after --, or in its place one of --sleep, --wait-for, --ask and --dag; "
        "see `perdure step --help`"};
  }
  const StepForm& given = *std::ranges::find_if(step_forms(), is_given);
  for (const StepForm& form : step_forms()) {
    for (const std::string_view option : form.takes) {
      if (!arguments.has(option) || std::ranges::count(given.takes, option) > 0) continue;
      return Error{errors::kUsage, fmt::format("{} does not go with {}", option,
                                               given.member.empty() ? "a command" : given.option)};
    }
  }
  return {};
}

Result<ExitCode> do_step_wait(const Console& console, const Arguments& arguments) {
  if (!StepClient::is_in_task()) return wait_outside_a_task(console, arguments);
  PERDURE_ASSIGN(const StepClient client, StepClient::open());
  PERDURE_ASSIGN(JsonObject intent, wait_intent(arguments));
  PERDURE_ASSIGN(const Json reply, client.begin({"steps", "wait"}, std::move(intent)));
  if (json_text(reply, "verdict") == "wait") return report_pause(console, reply);
  if (field(reply, "rejected") == true) return step_rejection(*arguments.one("NAME"), reply);
  if (json_text(reply, "outcome") != "succeeded")
    return report_failed_wait(console, arguments, field(reply, "error"));
  const auto value = parse_json(json_text(reply, "result"), Limits::kStoredNesting);
  if (!value) return Error{errors::kInvalidOutput, "the wait's result is not JSON: " + value.error().message};
  // What a script prints is its task's output, and a sleep has nothing to add to that.
  console.print(*value, [&](const Json& result, const Terminal& /*terminal*/) {
    return arguments.has("--sleep") ? std::string() : json_to_text(result) + '\n';
  });
  return ExitCode::kDone;
}

}  // namespace perdure
