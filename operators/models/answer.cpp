#include "operators/models/answer.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"
#include "engine/base/json_surrogates.hpp"
#include "engine/base/text.hpp"
#include "operators/models/provider_error.hpp"

namespace perdure {
namespace {

// Some servers begin a stream of arguments with {}, and some encode them twice.
std::string readable_arguments(std::string text) {
  const std::string_view trimmed = trim(text);
  if (trimmed.empty()) return "{}";
  if (trimmed.starts_with("{}") && trim(trimmed.substr(2)).starts_with('{')) {
    text = std::string(trim(trimmed.substr(2)));
  } else if (trimmed.starts_with('"')) {
    const auto outer = parse_json(trimmed);
    const auto inner = outer ? parse_json(outer->get_string()) : outer;
    if (inner && inner->is_object()) text = json_to_text(*outer);
  }
  return mend_surrogates(std::move(text));
}

}  // namespace

std::string made_up_call_id(std::size_t turn, std::size_t position, std::size_t variant) {
  return to_hex(sha256({fmt::format("{}.{}.{}", turn, position, variant)})).substr(0, 9);
}

void mask_answer(Answer& answer, const SecretMask& mask) {
  answer.text = mask.apply_to_json_text(std::move(answer.text));
  for (RequestedCall& call : answer.calls) {
    call.id = mask.apply(std::move(call.id));
    call.name = mask.apply(std::move(call.name));
    call.arguments = mask.apply_to_json_text(std::move(call.arguments));
  }
}

Result<void, Failure> add_requested_call(Answer& answer, std::string_view id, std::string_view name,
                                         const Json& arguments) {
  if (name.empty()) return unusable_answer("the answer has a tool call that names no tool");
  if (answer.calls.size() == Limits::kCallsPerAnswer) {
    return unusable_answer(
        fmt::format("the answer asks for more than {} tool calls, the limit", Limits::kCallsPerAnswer));
  }
  answer.calls.push_back({std::string(id), std::string(name),
                          readable_arguments(arguments.is_null() ? "" : json_to_text(arguments))});
  return {};
}

Failure unusable_answer(std::string why) {
  return {FailureClass::kModelAtFault, errors::kModelResponse, std::move(why)};
}

Failure answer_that_is_not_text() {
  return unusable_answer("the answer holds bytes that are not text, so it is not used");
}

Failure truncated_answer(std::string_view setting) {
  return {FailureClass::kModelAtFault, errors::kModelTruncated,
          fmt::format("the answer was cut off at the token limit; raise {} in the model's settings, or "
                      "shorten the conversation",
                      setting)};
}

Failure answer_past_window() {
  return {FailureClass::kModelAtFault, errors::kModelContext,
          "the answer was cut off where the model's context window ends"};
}

Failure refused_answer(std::string_view words, const SecretMask& mask) {
  return {FailureClass::kModelAtFault, errors::kModelRefusal,
          words.empty() ? "the model refused" : "the model refused: " + quote_provider(words, mask)};
}

Failure filtered_answer() {
  return {FailureClass::kModelAtFault, errors::kModelRefusal,
          "the provider's content filter withheld the answer"};
}

Failure answer_with_unknown_ending(std::string_view reason, const SecretMask& mask) {
  return unusable_answer(fmt::format(
      "the answer ended {}, so it may not be whole and is not used",
      reason.empty() ? "with no reason given" : fmt::format("with \"{}\"", quote_provider(reason, mask))));
}

Failure broken_off_answer(std::string_view reason) {
  return {FailureClass::kTransient, errors::kModelUnavailable,
          fmt::format("the provider broke off the answer ({})", reason)};
}

}  // namespace perdure
