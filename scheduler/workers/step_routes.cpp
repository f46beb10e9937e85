#include "scheduler/workers/step_routes.hpp"

#include <fmt/format.h>

#include <charconv>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/state/step_log.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/planned_call.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/workers/observations.hpp"
#include "scheduler/workers/remedy_request.hpp"
#include "scheduler/workers/wait_request.hpp"

namespace perdure {
namespace {

// Those that a process may ask for, in StepKind's order.
enum class OwnStepKind : std::uint8_t { kModel, kTool, kAgent };
constexpr auto names_of(OwnStepKind) { return names("model", "tool", "agent"); }

constexpr std::size_t kReasonBytes = 4000;

Error bad_step(std::string message) { return {errors::kUsage, std::move(message)}; }

Result<void> check_size(std::string_view input, std::size_t size, std::size_t most, std::string_view unit) {
  if (size <= most) return {};
  return bad_step(fmt::format("\"{}\" has more than {} {}", input, most, unit));
}

Result<ExternalStep> read_step(Inputs& inputs) {
  ExternalStep step{
      .kind = static_cast<StepKind>(inputs.choice<OwnStepKind>("kind").value_or(OwnStepKind::kTool)),
      .name = inputs.text("name").value_or(""),
      .agent = inputs.text("agent").value_or(""),
      .parent = inputs.number("parent").value_or(kNoStep)};
  if (step.kind == StepKind::kModel) {
    const std::optional<JsonObject> request = inputs.object("request");
    if (!request || request->empty())
      return bad_step(R"(a model step needs "request", an object that is not empty)");
    constexpr std::size_t kMostParts = 32;
    PERDURE_TRY(check_size("request", request->size(), kMostParts, "members"));
    step.request = fingerprint_of_parts(*request);
    if (const auto prompt = inputs.text("prompt")) step.arguments = *prompt;
  } else {
    step.call = inputs.number("call").value_or(0);
    step.arguments = inputs.object("arguments").value_or(JsonObject());
    PERDURE_TRY(check_size("arguments", json_nesting(step.arguments), Limits::kNesting, "levels"));
  }
  if (step.kind == StepKind::kTool) {
    step.effect = inputs.choice<ToolEffect>("effect").value_or(step.effect);
    step.needs_approval = inputs.text("approval");
    if (step.needs_approval && step.needs_approval->empty())
      return bad_step(R"("approval" must say why a person is asked; leave it out to ask nobody)");
    if (step.needs_approval) step.needs_approval = abbreviate(*step.needs_approval, kReasonBytes);
    const std::optional<std::string> key = inputs.text("key");
    if (key && (key->empty() || step.effect == ToolEffect::kRead))
      return bad_step(R"("key" must not be empty, and is for the effects once and idempotent)");
    step.key = key.value_or("");
    if (auto parameters = inputs.object("parameters")) step.parameters.emplace(*std::move(parameters));
    step.on_error = inputs.choice<OnError>("on_error").value_or(step.on_error);
    step.repeat = inputs.choice<Repeat>("repeat").value_or(step.repeat);
    step.parallel = inputs.flag("parallel");
    step.patient = inputs.flag("patient");
    step.context = inputs.text("context").value_or("");
    PERDURE_TRY(check_size("context", step.context.size(), Limits::kNameBytes, "bytes"));
    PERDURE_ASSIGN(step.remedies, read_given_remedies(inputs, step.effect));
  }
  PERDURE_TRY(inputs.finish());
  if (step.name.empty()) return bad_step(R"(a step needs a "name")");
  if (step.kind != StepKind::kModel && (step.parent == kNoStep) != (step.call == 0))
    return bad_step(R"("parent" and "call" go together: the step of an answer, and a call's place in it)");
  PERDURE_TRY(check_size("name", step.name.size(), Limits::kNameBytes, "bytes"));
  PERDURE_TRY(check_size("agent", step.agent.size(), Limits::kNameBytes, "bytes"));
  PERDURE_TRY(check_size("key", step.key.size(), Limits::kKeyBytes, "bytes"));
  return step;
}

Result<ExternalAsk> read_ask(Inputs& inputs) {
  std::vector<Inputs> calls = inputs.objects("calls");
  const bool patient = inputs.flag("patient");
  PERDURE_TRY(inputs.finish());
  PERDURE_TRY(check_size("calls", calls.size(), Limits::kCallsPerAnswer, "items"));
  ExternalAsk ask;
  for (Inputs& call : calls) {
    PERDURE_ASSIGN(ExternalStep step, read_step(call));
    if (step.kind != StepKind::kTool || step.parent == kNoStep)
      return bad_step(R"(each of "calls" must be a tool's step, with "parent" and "call")");
    step.patient = patient;
    ask.calls.push_back(std::move(step));
  }
  return ask;
}

Result<Usage> read_usage(Inputs inputs) {
  const auto count = [&](std::string_view name) { return inputs.number(name).value_or(0); };
  const Usage usage{.input_tokens = count("input_tokens"),
                    .output_tokens = count("output_tokens"),
                    .cached_tokens = count("cached_tokens"),
                    .cache_write_tokens = count("cache_write_tokens")};
  PERDURE_TRY(inputs.finish());
  return usage;
}

// Only for a process that names the tools it offered. It is done here, where a request is read both with its
// secrets and without, so that a replay can be given the true output.
Result<void> judge_if_asked(Answer& answer, Inputs& inputs) {
  std::optional<std::vector<std::string>> tools = inputs.texts("tools");
  const bool has_media = inputs.flag("has_media");
  if (!tools) return {};
  constexpr std::size_t kMostTools = 16'384;
  PERDURE_TRY(check_size("tools", tools->size(), kMostTools, "items"));
  Transcript asked;
  for (std::string& name : *tools) {
    if (name.empty()) return bad_step(R"(each of "tools" must be the name of a tool, and one is empty)");
    asked.tools.push_back({.name = std::move(name)});
  }
  judge_answer(answer, asked);
  if (has_media && answer.flaw == AnswerFlaw::kEmpty) answer.flaw.reset();
  return {};
}

Result<Answer> read_answer(Inputs& inputs) {
  Answer answer{.text = inputs.text("text").value_or("")};
  std::vector<Inputs> calls = inputs.objects("calls");
  PERDURE_TRY(check_size("calls", calls.size(), Limits::kCallsPerAnswer, "items"));
  for (Inputs& call : calls) {
    answer.calls.push_back(
        {.name = call.text("tool").value_or(""), .arguments = call.text("arguments").value_or("{}")});
    PERDURE_TRY(call.finish());
  }
  PERDURE_TRY(judge_if_asked(answer, inputs));
  return answer;
}

Result<ExternalRequest> read_finish(StepNumber step, Inputs& inputs) {
  StepFinished end{.step = step,
                   .outcome = inputs.choice<StepOutcome>("outcome").value_or(StepOutcome::kOpen)};
  std::string result = inputs.text("result").value_or("");
  const std::optional<std::string> message = inputs.text("error");
  PERDURE_ASSIGN(Answer answer, read_answer(inputs));
  PERDURE_ASSIGN(end.usage, read_usage(Inputs(inputs.object("usage").value_or(JsonObject()))));
  PERDURE_ASSIGN(const std::optional<Delivery> seen, read_observations(inputs.objects("saw")));
  PERDURE_TRY(inputs.finish());
  if (end.outcome == StepOutcome::kOpen || end.outcome == StepOutcome::kWaiting)
    return bad_step(R"("outcome" must be succeeded, errored, failed, not_sent or unknown)");
  PERDURE_TRY(check_size("result", result.size(), Limits::kPayloadBytes, "bytes"));
  const bool is_error = end.outcome == StepOutcome::kErrored;
  if (seen && !is_error) return bad_step(R"("saw" goes with the outcome errored)");
  if (end.outcome == StepOutcome::kSucceeded || is_error)
    end.result = std::make_shared<const ToolResult>(ToolResult{std::move(result), is_error});
  if (end.outcome != StepOutcome::kSucceeded && (!is_error || message)) {
    end.failure = {FailureClass::kTransient, errors::kToolFailed,
                   abbreviate(message.value_or("the process gave no reason"), kReasonBytes)};
  }
  if (is_error)
    return ExternalRequest{
        .body = ExternalError{step, seen.value_or(Delivery::kErrored), end.result, end.failure, !seen}};
  if (end.result) end.answer = std::make_shared<const Answer>(std::move(answer));
  return ExternalRequest{.body = std::move(end)};
}

Result<ExternalFault> read_fault(Inputs& inputs) {
  ExternalFault fault{{.type = inputs.text("type").value_or(""),
                       .message = abbreviate(inputs.text("message").value_or(""), kReasonBytes)},
                      inputs.number("answer").value_or(kNoStep)};
  if (inputs.flag("retryable"))
    fault.failure.cause = fault.answer == kNoStep ? FailureClass::kTransient : FailureClass::kModelAtFault;
  PERDURE_TRY(inputs.finish());
  if (fault.failure.type.empty() || fault.failure.message.empty())
    return bad_step(R"(a fault needs a "type" and a "message")");
  PERDURE_TRY(check_size("type", fault.failure.type.size(), Limits::kNameBytes, "bytes"));
  return fault;
}

StepNumber step_to(std::string_view action, const std::vector<std::string>& path) {
  StepNumber step = kNoStep;
  if (path.size() != 5 || path[4] != action) return step;
  const std::string_view digits = path[3];
  return std::from_chars(digits.begin(), digits.end(), step).ptr == digits.end() ? step : kNoStep;
}

template <class Body>
Result<ExternalRequest> as_request(Result<Body> body) {
  if (!body) return body.error();
  return ExternalRequest{.body = *std::move(body)};
}

void add_outcome(JsonObject& view, const ExternalReply& reply) {
  const StepFinished& end = reply.end;
  view["outcome"] = name_of(end.outcome);
  if (end.failure) view["error"] = json_of_failure(end.failure);
  if (end.answer) {
    view["result"] = end.answer->provider_state;
    if (end.answer->flaw) view["flaw"] = name_of(*end.answer->flaw);
    if (end.answer->output) view["output"] = *end.answer->output;
  }
  if (!end.result) return;
  view["result"] = end.result->content.text();
  if (reply.edit) view["for_model"] = edited_result(*reply.edit, *end.result)->content.text();
}

}  // namespace

Result<void> check_step_route(const ApiRequest& request) {
  const std::vector<std::string>& path = request.path;
  const bool is_below = path.size() >= 3 && path[0] == "api" && path[1] == "v1" && path[2] == "steps";
  const bool is_known = path.size() == 3 ||
                        (path.size() == 4 && (path[3] == "ask" || path[3] == "fault" || path[3] == "wait")) ||
                        step_to("finish", path) != kNoStep || step_to("hold", path) != kNoStep;
  if (request.method == "POST" && is_below && is_known) return {};
  return Error{
      errors::kNotFound,
      "a task's process can POST to /api/v1/steps, and below it to STEP/finish, STEP/hold, wait, ask and "
      "fault; the rest of the API is at the daemon's own address"};
}

StepNumber step_to_hold(const ApiRequest& request) { return step_to("hold", request.path); }

Result<ExternalRequest> read_step_request(const ApiRequest& request, std::string_view masked) {
  PERDURE_ASSIGN(JsonObject body, parse_request_body(masked));
  Inputs inputs(std::move(body));
  if (request.path.size() == 3) return as_request(read_step(inputs));
  if (request.path[3] == "wait") return read_wait_request(inputs);
  if (request.path[3] == "ask") return as_request(read_ask(inputs));
  if (request.path[3] == "fault") return as_request(read_fault(inputs));
  return read_finish(step_to("finish", request.path), inputs);
}

ApiResponse step_response(const ExternalReply& reply) {
  if (reply.verdict == ExternalVerdict::kRefused)
    return refusal({reply.failure->type, reply.failure->message});
  JsonObject view{{"verdict", name_of(reply.verdict)}};
  if (reply.end.step != kNoStep) view["step"] = reply.end.step;
  if (reply.edit) view["arguments"] = arguments_of({.arguments = reply.edit->content.text()});
  if (reply.is_rejection) view["rejected"] = true;
  if (!reply.idempotency_key.empty()) view["idempotency_key"] = reply.idempotency_key;
  if (reply.delay > Duration::zero())
    view["delay_seconds"] = std::chrono::duration<double>(reply.delay).count();
  if (reply.verdict == ExternalVerdict::kWait) view["error"] = json_of_failure(reply.failure);
  if (reply.verdict == ExternalVerdict::kReplay) add_outcome(view, reply);
  return json_response(view);
}

}  // namespace perdure
