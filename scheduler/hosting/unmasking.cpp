#include "scheduler/hosting/unmasking.hpp"

#include <fmt/core.h>

#include <memory>
#include <span>
#include <utility>

#include "engine/base/masked_text.hpp"
#include "engine/base/text.hpp"
#include "operators/secrets/seal.hpp"

namespace perdure {
namespace {

std::shared_ptr<const ToolResult>* reported_result(HostedRequest& request) {
  if (auto* end = std::get_if<StepFinished>(&request.body)) return &end->result;
  auto* error = std::get_if<HostedError>(&request.body);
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

void Unmasking::take_result(HostedRequest& masked, HostedRequest& sent, const Dag& dag,
                            const Environment::Variables& variables) {
  std::shared_ptr<const ToolResult>* stored = reported_result(masked);
  const std::shared_ptr<const ToolResult>* original = reported_result(sent);
  if (stored == nullptr || original == nullptr || !*stored || !*original) return;
  result_ = (*original)->content;
  ToolResult sealed = **stored;
  masked_result_ = sealed.content = seal_text(std::move(sealed.content), result_, dag.id, variables);
  *stored = std::make_shared<const ToolResult>(std::move(sealed));
}

std::optional<std::string> Unmasking::true_text(std::string_view masked, bool is_answer, const Dag& dag,
                                                const Environment::Variables& variables) const {
  if (masked == masked_result_) return result_;
  if (auto unsealed = unseal_text(masked, dag.id, variables)) return unsealed;
  bool is_whole = is_answer;
  std::string text = replace_markers(masked, [&](MaskMarker marker) {
    const auto found = shown_.find(marker.variable);
    is_whole = is_whole && found != shown_.end();
    return is_whole ? found->second : std::string();
  });
  return is_whole ? std::optional(std::move(text)) : std::nullopt;
}

Result<HostedReply> Unmasking::restore(HostedReply reply, const Dag& dag,
                                       const Environment::Variables& variables) const {
  StepFinished& end = reply.end;
  // A rejection's result is a person's note, which is only shown.
  if (reply.is_rejection || (!end.result && !(end.answer && end.answer->echo.is_string()))) return reply;
  const std::string_view masked =
      end.result ? std::string_view(end.result->content) : std::string_view(end.answer->echo.get_string());
  const std::optional<std::string> variable = masked_variable_in(masked);
  if (!variable) return reply;
  std::optional<std::string> text = true_text(masked, !end.result, dag, variables);
  if (!text) {
    return masked_secret_error(fmt::format("the {} of step {}", end.result ? "result" : "answer", end.step),
                               *variable);
  }
  if (end.result) {
    ToolResult result = *end.result;
    result.content = *std::move(text);
    end.result = std::make_shared<const ToolResult>(std::move(result));
  } else {
    Answer answer = *end.answer;
    answer.echo = *text;
    end.answer = std::make_shared<const Answer>(std::move(answer));
  }
  return reply;
}

void settle_masked_names(HostedRequest& request) {
  std::span<HostedStep> steps;
  if (auto* step = std::get_if<HostedStep>(&request.body)) steps = {step, 1};
  if (auto* ask = std::get_if<HostedAsk>(&request.body)) steps = ask->calls;
  for (HostedStep& step : steps) {
    step.name = with_bare_markers(step.name);
    step.agent = with_bare_markers(step.agent);
    if (const auto variable = masked_variable_in(step.key)) {
      request.body = HostedAbort{permanent(masked_secret_error("the key of " + step.name, *variable))};
      return;
    }
  }
}

}  // namespace perdure
