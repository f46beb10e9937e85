#include "scheduler/library/callables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/calls/not_text.hpp"
#include "engine/calls/tool_choice.hpp"
#include "engine/dag/remedy_section.hpp"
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

ToolReply reply_of_output(const Program& program, Result<v1::ToolOutput> output) {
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

// `about` is the JSON that a command would get, whose "call" is what is checked or undone.
v1::PastCall past_call_in(const std::string& about, const ToolCall& call, bool is_undo) {
  const Json facts = *parse_json(about, Limits::kStoredNesting);
  const Json& subject = *json_member(facts, "call");
  const Json* result = json_member(facts, "result_text");
  const Json& undone = is_undo ? subject : *json_member(subject, "undoes");
  return {
      .arguments = to_json(*json_member(facts, "args")),
      .idempotency_key = is_undo ? call.idempotency_key : std::string(json_text(subject, "idempotency_key")),
      .run_id = call.run_id,
      .result = result != nullptr ? std::optional(json_to_text(*result)) : std::nullopt,
      .undone_key = std::string(json_text(undone, "idempotency_key")),
      .json = about};
}

// In the form that check_by_own_code() reads.
ToolReply reply_of_finding(const Program& program, const Result<v1::Finding>& finding) {
  if (!finding) return reply_of_throw(program, finding.error());
  if (finding->kind == v1::Finding::Kind::kUnclear)
    return reply_of_output(program,
                           v1::ToolOutput::error(finding->text.empty() ? "no verdict" : finding->text));
  ToolReply reply = reply_of_output(program, v1::ToolOutput(finding->text));
  reply.output =
      to_json(JsonObject{{"ran", finding->kind == v1::Finding::Kind::kRan}, {"result", reply.output}});
  return reply;
}

}  // namespace

ToolReply call_in_program(const Program& program, const ToolCall& call) {
  const auto& target = std::get<CodeTarget>(call.target);
  if (!target.guarded_agent.empty()) return judge_in_program(program, target);
  const std::string name = target.name.substr(0, target.name.find('/'));
  const std::string_view part = std::string_view(target.name).substr(name.size());
  const v1::Tool& tool = *program.parts().tools.at(name);
  if (part.empty()) {
    return reply_of_output(
        program, caught([&] { return tool.function({target.input, call.idempotency_key, call.run_id}); }));
  }
  const v1::PastCall past = past_call_in(target.input, call, part == kUndoOfTool);
  if (part == kUndoOfTool) return reply_of_output(program, caught([&] { return tool.undo.function(past); }));
  return reply_of_finding(
      program, caught([&] { return (part == kCheckOfTool ? tool.check : tool.undo.check)(past); }));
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
  auto answer = answer_of(std::move(*given), request.items,
                          transcript.summarized_turns + transcript.turns.size(), program.mask());
  if (!answer)
    return {failure(FailureClass::kModelAtFault, answer.error().type, answer.error().message), usage};
  return {*std::move(answer), usage};
}

}  // namespace perdure
