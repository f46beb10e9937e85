#include "scheduler/workers/wait_request.hpp"

#include <fmt/core.h>

#include "engine/base/overloaded.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/external_paths.hpp"

namespace perdure {
namespace {

Error bad_wait(std::string message) { return {errors::kUsage, std::move(message)}; }

Result<Duration> read_wait_timeout(const std::string& text) {
  const Result<Duration> length = parse_duration(text);
  if (length && *length > Duration::zero()) return *length;
  return bad_wait(R"("timeout" must be a duration above zero, like 90s or 3d)");
}

Result<WaitTarget> read_wait_target(Inputs& inputs) {
  const std::optional<std::string> sleep = inputs.text("sleep");
  const std::optional<std::string> signal = inputs.text("signal");
  const std::optional<std::string> key = inputs.text("key");
  const std::optional<std::string> question = inputs.text("question");
  const std::optional<JsonObject> schema = inputs.object("schema");
  const std::optional<std::string> dag = inputs.text("dag");
  const std::optional<JsonObject> params = inputs.object("params");
  const std::optional<std::string> timeout = inputs.text("timeout");
  PERDURE_TRY(inputs.finish());
  if ((sleep ? 1 : 0) + (signal ? 1 : 0) + (question ? 1 : 0) + (dag ? 1 : 0) != 1)
    return bad_wait(R"(a wait needs exactly one of "sleep", "signal", "question" and "dag")");
  if (key && !signal) return bad_wait(R"("key" goes with "signal")");
  if (schema && !question) return bad_wait(R"("schema" goes with "question")");
  if (params && !dag) return bad_wait(R"("params" goes with "dag")");
  if (timeout && sleep) return bad_wait(R"(a sleep has no "timeout")");
  // As from an unset variable. Different things would then share one queue.
  if (key && key->empty())
    return bad_wait(R"("key" is empty; leave it out to wait for a signal that has none)");
  WaitTarget wait;
  if (timeout) {
    PERDURE_ASSIGN(wait.timeout, read_wait_timeout(*timeout));
  }
  if (sleep) {
    const Result<SleepWait> parsed = parse_sleep(*sleep);
    if (!parsed) return bad_wait("sleep: " + parsed.error().message);
    wait.what = *parsed;
  }
  if (signal) wait.what = SignalWait{*signal, key.value_or("")};
  if (question) wait.what = QuestionWait{*question, schema ? Json(*schema) : Json()};
  if (dag) wait.what = ChildWait{*dag, params.value_or(JsonObject())};
  return wait;
}

// A child's is its DAG's, so that a retry which starts that DAG with other params needs approval.
std::string default_name_of(const WaitTarget& wait) {
  return std::visit(Overloaded{[](const SleepWait&) { return std::string(kUnnamedSleep); },
                               [](const SignalWait&) { return std::string("wait_for"); },
                               [](const QuestionWait&) { return std::string("ask"); },
                               [](const ChildWait& child) { return child.dag; }},
                    wait.what);
}

}  // namespace

Result<ExternalRequest> read_wait_request(Inputs& inputs) {
  const std::optional<std::string> name = inputs.text("name");
  ExternalStep step{.parallel = inputs.flag("parallel"),
                    .patient = inputs.flag("patient"),
                    .within = inputs.number("within").value_or(kNoStep)};
  PERDURE_ASSIGN(WaitTarget wait, read_wait_target(inputs));
  if (name && (name->empty() || name->size() > Limits::kNameBytes))
    return bad_wait(fmt::format("\"name\" must have 1 to {} bytes", Limits::kNameBytes));
  if (const Result<void> valid = check_wait(wait); !valid) {
    if (valid.error().type != errors::kMaskedSecret) return bad_wait(valid.error().message);
    return ExternalRequest{.body = ExternalAbort{permanent(valid.error())}};
  }
  step.name = name.value_or(default_name_of(wait));
  step.arguments = show(wait);
  if (json_nesting(step.arguments) > Limits::kNesting)
    return bad_wait(fmt::format("the params or the schema must nest less than {} deep", Limits::kNesting));
  step.wait = std::move(wait);
  return ExternalRequest{.body = std::move(step)};
}

}  // namespace perdure
