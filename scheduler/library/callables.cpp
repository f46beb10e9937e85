#include "scheduler/library/callables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/calls/not_text.hpp"
#include "engine/calls/tool_choice.hpp"
#include "engine/workers/guardrails.hpp"
#include "operators/models/answer.hpp"
#include "scheduler/library/caught.hpp"

namespace perdure {
namespace {

// An exception does not say how far the call got, any more than a lost connection does.
ToolReply reply_of_throw(const Program& program, const Error& thrown) {
  return {Delivery::kUnknown,
          {},
          {FailureClass::kTransient, errors::kToolFailed, program.mask().apply(thrown.message)}};
}

ToolReply judge_in_program(const Program& program, const CodeTarget& target) {
  const std::vector<v1::Guardrail>& guardrails = program.parts().agents.at(target.guarded_agent)->guardrails;
  const v1::Guardrail& guardrail = *std::ranges::find(guardrails, target.name, &v1::Guardrail::name);
  const auto verdict = caught([&] { return guardrail.function(target.input); });
  if (!verdict) return reply_of_throw(program, verdict.error());
  if (verdict->kind == v1::Verdict::Kind::kPass) return {Delivery::kSucceeded};
  const bool blocks = verdict->kind == v1::Verdict::Kind::kBlock;
  return {Delivery::kSucceeded, verdict_text({blocks ? GuardAction::kBlock : GuardAction::kRequireApproval,
                                              program.mask().apply(verdict->reason)})};
}

v1::ModelRequest request_of(const Transcript& transcript) {
  v1::ModelRequest request{.instructions = transcript.instructions,
                           .items = {v1::Item::user(transcript.prompt.text())},
                           .settings = to_json(settings_for_next_turn(transcript))};
  for (const Turn& turn : transcript.turns) append_turn(request.items, turn);
  for (const ToolOffer& tool : transcript.tools)
    request.tools.push_back({tool.name, tool.description, to_json(tool.parameters)});
  return request;
}

Result<Answer, Failure> answer_of(v1::ModelAnswer given, const Items& items, std::size_t turn,
                                  const SecretMask& mask) {
  Answer answer{std::move(given.text)};
  if (!is_utf8(answer.text)) return answer_that_is_not_text();
  std::size_t bytes = answer.text.size();
  for (const v1::ModelAnswer::Call& call : given.calls) {
    if (!is_utf8(call.arguments)) return answer_that_is_not_text();
    bytes += call.id.size() + call.name.size() + call.arguments.size();
    PERDURE_TRY(add_requested_call(answer, call.id, call.name, Json(call.arguments)));
  }
  if (bytes > Limits::kPayloadBytes)
    return unusable_answer(
        fmt::format("the answer has more than {} MiB", Limits::kPayloadBytes / Limits::kMiB));
  mask_answer(answer, mask);
  std::set<std::string_view> taken{""};
  for (const v1::Item& item : items) taken.insert(item.call_id);
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    std::string& id = answer.calls[i].id;
    for (std::size_t variant = 0; taken.contains(id); ++variant) id = made_up_call_id(turn, i, variant);
    taken.insert(id);
  }
  return answer;
}

}  // namespace

ToolReply call_in_program(const Program& program, const ToolCall& call) {
  const auto& target = std::get<CodeTarget>(call.target);
  if (!target.guarded_agent.empty()) return judge_in_program(program, target);
  const v1::Tool& tool = *program.parts().tools.at(target.name);
  auto output = caught([&] { return tool.function({target.input, call.idempotency_key, call.run_id}); });
  if (!output) return reply_of_throw(program, output.error());
  if (output->text.size() > Limits::kPayloadBytes) {
    return {Delivery::kUnknown,
            {},
            permanent({errors::kPayloadTooLarge,
                       fmt::format("it returned more than {} MiB", Limits::kPayloadBytes / Limits::kMiB)})};
  }
  const bool is_text = is_utf8(output->text);
  std::string text = note_replaced_bytes(program.mask().apply_to_json_text(std::move(output->text)), is_text);
  if (!output->is_error) return {Delivery::kSucceeded, std::move(text)};
  return {Delivery::kRefused, {}, {FailureClass::kTransient, errors::kToolFailed, std::move(text)}};
}

ModelReply ask_in_program(const Program& program, const Transcript& transcript) {
  const std::string& agent = transcript.model->id;
  const auto failure = [&](FailureClass cause, const std::string& type, const std::string& message) {
    return Failure{cause, type.empty() ? errors::kModelUnavailable : repair_utf8(type),
                   program.mask().apply(fmt::format(R"(model "{}": {})", agent, message))};
  };
  const v1::ModelRequest request = request_of(transcript);
  auto returned = caught([&] { return program.parts().agents.at(agent)->model.function(request); });
  if (!returned) return {failure(FailureClass::kTransient, {}, returned.error().message)};
  v1::Result<v1::ModelAnswer>& given = *returned;
  if (!given) return {failure(FailureClass::kTransient, given.error().type, given.error().message)};
  const Usage usage{
      .model_calls = 1, .input_tokens = given->input_tokens, .output_tokens = given->output_tokens};
  auto answer = answer_of(std::move(*given), request.items, transcript.turns.size(), program.mask());
  if (!answer)
    return {failure(FailureClass::kModelAtFault, answer.error().type, answer.error().message), usage};
  return {*std::move(answer), usage};
}

}  // namespace perdure
