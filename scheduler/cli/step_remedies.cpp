#include "scheduler/cli/step_remedies.hpp"

#include <fmt/core.h>
#include <sys/auxv.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <iterator>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/replay/proof.hpp"
#include "operators/process/script.hpp"
#include "scheduler/cli/actions.hpp"
#include "scheduler/cli/step_process.hpp"

namespace perdure {
namespace {

constexpr std::size_t kResultVariableBytes = 65'536;
constexpr auto kScriptOptions = names("--check", "--undo", "--undo-check");

// As it was started. /proc/self/exe would follow a link to one version, which an upgrade may remove.
std::string path_of_this_program() {
  std::error_code ignored;
  // NOLINTNEXTLINE(*-reinterpret-cast,performance-no-int-to-ptr)
  return std::filesystem::absolute(reinterpret_cast<const char*>(getauxval(AT_EXECFN)), ignored).string();
}

void set_script_variable(const char* name, const Json& value) {
  const std::string text = json_to_text(value);
  if (value.is_string() && text.size() <= kResultVariableBytes && text.find('\0') == std::string::npos) {
    ::setenv(name, text.c_str(), 1);
  } else {
    ::unsetenv(name);
  }
}

StepProcessEnd run_remedy_script(const std::string& script, const Json& facts, const std::string& input,
                                 bool is_undo) {
  const Json& call = field(facts, "call");
  // An undo has a key of its own, from the engine. A check gets the key of what it looks for.
  if (!is_undo) set_script_variable("PERDURE_IDEMPOTENCY_KEY", field(call, "idempotency_key"));
  set_script_variable("PERDURE_UNDONE_KEY", field(is_undo ? call : field(call, "undoes"), "idempotency_key"));
  std::string result(json_text(facts, "result_text"));
  result.erase(result.find_last_not_of('\n') + 1);  // As $(...) would.
  set_script_variable("PERDURE_RESULT", field(facts, "result_text").is_null() ? Json() : Json(result));
  // With -u a script cannot act on a result that was too long to be given to it.
  std::vector<std::string> command{"/bin/sh", "-euc", script};
  for (const Json& word : items(field(facts, "args"), "command")) command.push_back(json_to_text(word));
  return run_step_process(command, input);
}

// Both verdicts are words, so that neither is the meaning of an exit code that any command could give.
Result<ExitCode> report_check(const Console& console, const StepProcessEnd& end) {
  if (end.reply.delivery != Delivery::kSucceeded)
    return Error{errors::kToolFailed, "the check cannot tell: " + end.reply.failure.message};
  const std::string_view output = end.reply.output;
  JsonObject verdict{{"ran", false}};
  if (output == "ran" || output.starts_with("ran\n")) {
    const std::string result(output.substr(std::min(output.size(), std::string_view("ran\n").size())));
    verdict = {{"ran", true}, {"result", note_replaced_bytes(repair_utf8(result), is_utf8(result))}};
  } else if (trim(output) != "not_ran") {
    return Error{
        errors::kToolFailed,
        fmt::format("a check must print the line `ran` and then the step's output, or only `not_ran`; "
                    "this printed {}",
                    to_json(Json(abbreviate(repair_utf8(std::string(output)), 500))))};
  }
  console.out.write(to_json(verdict));
  return ExitCode::kDone;
}

ExitCode report_undo(const Console& console, const std::string& script, const StepProcessEnd& end) {
  console.out.write(end.reply.output);
  if (end.reply.delivery == Delivery::kNotSent) {
    console.note("error: " + end.reply.failure.message);
    return static_cast<ExitCode>(kExitCodeOfNoEffect);
  }
  // Only some of the codes that stand for a signal tell the engine that the outcome is unknown.
  if (end.reply.delivery == Delivery::kUnknown) return static_cast<ExitCode>(128 + SIGTERM);
  const bool may_deny = can_deny_effects({.argv = {Pieces{{.text = script}}}});
  return static_cast<ExitCode>(end.exit_code == kExitCodeOfNoEffect && !may_deny ? 1 : end.exit_code);
}

}  // namespace

Result<void> check_remedy_options(const Arguments& arguments) {
  const auto refusal = [](std::string message) { return Error{errors::kUsage, std::move(message)}; };
  for (const std::string_view option : kScriptOptions) {
    const std::optional<std::string> script = arguments.one(option);
    if (!script) continue;
    // As from an unset variable. An empty undo would succeed.
    if (trim(*script).empty() || !is_utf8(*script))
      return refusal(fmt::format("{} needs a shell script, as UTF-8 text", option));
    if (arguments.one("--effect") == "read")
      return refusal(fmt::format("{} does not go with --effect read, which does not act", option));
  }
  if (arguments.one("--undo").value_or("keep") == "keep" &&
      (arguments.has("--undo-check") || arguments.has("--undo-approval")))
    return refusal("--undo-check and --undo-approval go with --undo SCRIPT");
  if (arguments.has("--lands-within") && !arguments.has("--check") && !arguments.has("--undo-check"))
    return refusal("--lands-within goes with --check or --undo-check");
  return {};
}

JsonObject remedies_of_step(const Arguments& arguments) {
  JsonObject given;
  for (const auto& [option, member] : {std::pair("--check", "check"), std::pair("--undo", "undo"),
                                       std::pair("--undo-check", "undo_check")}) {
    const std::optional<std::string> script = arguments.one(option);
    const bool is_undo = std::string_view(member) == "undo";
    if (is_undo && script == "keep") {
      given[member] = *script;
    } else if (script) {
      std::error_code ignored;
      given[member] = JsonArray{path_of_this_program(), "remedy", is_undo ? "undo" : "check", "--", *script};
      given["folder"] = std::filesystem::current_path(ignored).string();
    }
  }
  if (arguments.has("--undo-approval")) given["undo_approval"] = true;
  if (const auto length = arguments.one("--lands-within")) given["lands_within"] = *length;
  return given;
}

Result<ExitCode> do_remedy(Session& session, const Arguments& arguments) {
  const std::string kind = *arguments.one("KIND");
  if ((kind != "check" && kind != "undo") || arguments.all("SCRIPT").size() != 1)
    return Error{errors::kUsage, "write `perdure remedy check -- SCRIPT` or `perdure remedy undo -- SCRIPT`"};
  const std::string script = *arguments.one("SCRIPT");
  const std::string input(std::istreambuf_iterator<char>(std::cin), {});
  const auto facts = parse_json(input, Limits::kStoredNesting);
  if (!facts || !facts->is_object())
    return Error{errors::kUsage, R"(standard input must be the call, as JSON: {"args": ..., "call": ...})"};
  const StepProcessEnd end = run_remedy_script(script, *facts, input, kind == "undo");
  if (kind == "check") return report_check(session.console, end);
  return report_undo(session.console, script, end);
}

}  // namespace perdure
