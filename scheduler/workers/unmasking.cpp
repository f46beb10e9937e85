#include "scheduler/workers/unmasking.hpp"

#include <fmt/core.h>

#include <memory>
#include <span>
#include <utility>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "operators/secrets/seal.hpp"
#include "scheduler/workers/remedy_request.hpp"

namespace perdure {
namespace {

std::shared_ptr<const ToolResult>* reported_result(ExternalRequest& request) {
  if (auto* end = std::get_if<StepFinished>(&request.body)) return &end->result;
  auto* error = std::get_if<ExternalError>(&request.body);
  return error != nullptr ? &error->result : nullptr;
}

}  // namespace

Unmasking::Unmasking(std::string_view body, std::string_view masked_body,
                     const Environment::Variables& variables) {
  ByName<std::string> masked;
  replace_markers(masked_body, [&](MaskMarker marker) {
    masked.emplace(marker.variable, trim(variable_of(variables, marker.variable)));
    return std::string();
  });
  for (const auto& [name, value] : masked) {
    // A marker that the request already had proves nothing.
    const bool was_sent = !value.empty() && body.find(value) != std::string_view::npos;
    if (was_sent && percent_encode(value) == value) shown_.emplace(name, value);
  }
}

void Unmasking::take_result(ExternalRequest& masked, ExternalRequest& sent, const Dag& dag,
                            const Environment::Variables& variables) {
  std::shared_ptr<const ToolResult>* stored = reported_result(masked);
  const std::shared_ptr<const ToolResult>* original = reported_result(sent);
  if (stored == nullptr || original == nullptr || !*stored || !*original) return;
  ToolResult sealed = **stored;
  sealed.content = keep(sealed.content.text(), (*original)->content.text(), dag, variables);
  *stored = std::make_shared<const ToolResult>(std::move(sealed));

  auto* end = std::get_if<StepFinished>(&masked.body);
  const auto* sent_end = std::get_if<StepFinished>(&sent.body);
  if (end == nullptr || sent_end == nullptr || !end->answer || !sent_end->answer) return;
  Answer answer = *end->answer;
  const std::optional<std::string>& sent_output = sent_end->answer->output;
  if (!answer.output || !sent_output) return;
  answer.output = keep(*answer.output, *sent_output, dag, variables);
  end->answer = std::make_shared<const Answer>(std::move(answer));
}

std::string Unmasking::keep(std::string masked, const std::string& sent, const Dag& dag,
                            const Environment::Variables& variables) {
  std::string sealed = seal_text(std::move(masked), sent, dag.id, variables);
  sent_.emplace(sealed, sent);
  return sealed;
}

Result<std::string> Unmasking::true_text(std::string_view masked, const StepFinished& end, const Dag& dag,
                                         const Environment::Variables& variables) const {
  const std::optional<std::string> variable = masked_variable_in(masked);
  if (!variable) return std::string(masked);
  if (const auto found = sent_.find(masked); found != sent_.end()) return found->second;
  if (auto unsealed = unseal_text(masked, dag.id, variables)) return *std::move(unsealed);
  bool is_whole = !end.result;
  std::string text = replace_markers(masked, [&](MaskMarker marker) {
    const auto found = shown_.find(marker.variable);
    is_whole = is_whole && found != shown_.end();
    return is_whole ? found->second : std::string();
  });
  if (is_whole) return text;
  return masked_secret_error(fmt::format("the {} of step {}", end.result ? "result" : "answer", end.step),
                             *variable);
}

Result<ExternalReply> Unmasking::restore(ExternalReply reply, const Dag& dag,
                                         const Environment::Variables& variables) const {
  StepFinished& end = reply.end;
  if (reply.is_rejection) return reply;  // Its result is a person's note, which is only shown.
  if (end.result) {
    if (!masked_variable_in(end.result->content.text())) return reply;
    ToolResult result = *end.result;
    PERDURE_ASSIGN(result.content, true_text(end.result->content.text(), end, dag, variables));
    end.result = std::make_shared<const ToolResult>(std::move(result));
  } else if (end.answer && end.answer->provider_state.is_string()) {
    const std::string_view state = end.answer->provider_state.get_string();
    const std::optional<std::string>& output = end.answer->output;
    if (!masked_variable_in(state) && !(output && masked_variable_in(*output))) return reply;
    Answer answer = *end.answer;
    PERDURE_ASSIGN(answer.provider_state, true_text(state, end, dag, variables));
    if (output) {
      PERDURE_ASSIGN(answer.output, true_text(*output, end, dag, variables));
    }
    end.answer = std::make_shared<const Answer>(std::move(answer));
  }
  return reply;
}

void settle_masked_names(ExternalRequest& request) {
  std::span<ExternalStep> steps;
  if (auto* step = std::get_if<ExternalStep>(&request.body)) steps = {step, 1};
  if (auto* ask = std::get_if<ExternalAsk>(&request.body)) steps = ask->calls;
  for (ExternalStep& step : steps) {
    step.name = with_bare_markers(step.name);
    step.agent = with_bare_markers(step.agent);
    if (const auto variable = masked_variable_in(step.key)) {
      request.body = ExternalAbort{permanent(masked_secret_error("the key of " + step.name, *variable))};
      return;
    }
    if (const auto variable = step.remedies ? masked_variable_of(*step.remedies) : std::nullopt) {
      request.body =
          ExternalAbort{permanent(masked_secret_error("the check or undo of " + step.name, *variable))};
      return;
    }
  }
}

}  // namespace perdure
