#include <algorithm>
#include <initializer_list>

#include "engine/base/text.hpp"
#include "operators/models/answer.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai_chat.hpp"

namespace perdure {
namespace {

// Null, empty, or a map of such values and zeros, as some servers send for every field that they know.
bool is_placeholder(const Json& value) {
  if (value.is_string()) return value.get_string().empty();
  if (value.is_array()) return value.get_array().empty();
  if (!value.is_object()) return value.is_null();
  return std::ranges::all_of(value.get_object(), [](const auto& member) {
    return member.value() == 0 || is_placeholder(member.value());
  });
}

JsonObject members_to_echo(const Json& value, std::initializer_list<std::string_view> understood) {
  JsonObject others;
  for (const auto& member : value.get_object()) {
    const std::string_view key = member.key();
    if (std::ranges::find(understood, key) != understood.end()) continue;
    // DeepSeek refuses a history in which this one is missing, even if it was empty.
    const bool demanded = key == "reasoning_content" && member.value().is_string();
    if (demanded || !is_placeholder(member.value())) others.emplace(key, member.value());
  }
  return others;
}

void add_to_echo(Answer& answer, std::string_view key, Json value, const SecretMask& mask) {
  mask.apply_within(value);
  if (answer.provider_state.is_null()) answer.provider_state.emplace_object();
  answer.provider_state.get_object().emplace(key, std::move(value));
}

void read_chat_content(const Json& message, Answer& answer, const SecretMask& mask) {
  const Json* content = json_member(message, "content");
  if (content == nullptr || content->is_null()) return;
  if (!content->is_array()) {
    answer.text = json_to_text(*content);
    return;
  }
  JsonArray others;
  for (const Json& part : content->get_array()) {
    if (part.is_string()) {
      answer.text += json_to_text(part);
    } else if (json_text(part, "type") == "text") {
      answer.text += json_text(part, "text");
    } else {
      others.push_back(part);
    }
  }
  if (!others.empty()) add_to_echo(answer, "parts", std::move(others), mask);
}

Result<void, Failure> read_chat_calls(const Json& message, Answer& answer, const SecretMask& mask) {
  const Json& calls = member_or_null(message, "tool_calls");
  if (is_placeholder(calls)) return {};
  if (!calls.is_array()) return unusable_answer("the answer's tool_calls is not a list");
  JsonArray extras;
  bool has_extras = false;
  for (const Json& call : calls.get_array()) {
    const Json& function = member_or_null(call, "function");
    PERDURE_TRY(add_requested_call(answer, json_text(call, "id"), json_text(function, "name"),
                                   member_or_null(function, "arguments")));
    JsonObject others = members_to_echo(call, {"id", "type", "index", "function"});
    has_extras |= !others.empty();
    extras.emplace_back(std::move(others));
  }
  if (has_extras) add_to_echo(answer, "calls", std::move(extras), mask);
  return {};
}

Result<void, Failure> check_chat_ending(std::string_view reason, const Json& message,
                                        const SecretMask& mask) {
  if (const std::string_view refusal = json_text(message, "refusal"); !refusal.empty())
    return refused_answer(refusal, mask);
  // Gemini adds the filter's name.
  if (reason.starts_with("content_filter")) return filtered_answer();
  if (reason == "model_length") return answer_past_window();
  if (reason == "length" || lowercase(reason) == "max_tokens")
    return truncated_answer("max_completion_tokens or max_tokens");
  if (reason == "error" || reason == "abort" || reason == "insufficient_system_resource")
    return broken_off_answer(reason);
  constexpr auto kWhole = names("", "stop", "tool_calls", "tool_call", "tool_use", "function_call",
                                "stop_sequence", "eos", "eos_token", "end_turn", "complete", "completed");
  if (std::ranges::count(kWhole, lowercase(reason)) == 0) return answer_with_unknown_ending(reason, mask);
  return {};
}

}  // namespace

Result<Answer, Failure> read_chat_answer(const Json& body, const SecretMask& mask) {
  const JsonArray& choices = list_or_empty(body, "choices");
  if (choices.empty())
    return Failure{FailureClass::kTransient, errors::kModelResponse, "the reply has no choices"};
  const std::string_view reason = json_text(choices.front(), "finish_reason");
  const Json& message = member_or_null(choices.front(), "message");
  PERDURE_TRY(check_chat_ending(reason, message, mask));
  if (!message.is_object()) {
    return permanent({errors::kModelResponse, "the reply's choice has no message; check base_url"});
  }
  Answer answer;
  read_chat_content(message, answer, mask);
  PERDURE_TRY(read_chat_calls(message, answer, mask));
  if (reason == "tool_calls" && answer.calls.empty()) {
    return unusable_answer("the answer announces tool calls, but holds none");
  }
  JsonObject fields = members_to_echo(message, {"role", "content", "tool_calls"});
  if (!fields.empty()) add_to_echo(answer, "fields", std::move(fields), mask);
  mask_answer(answer, mask);
  return answer;
}

Usage read_chat_usage(const Json& counts) {
  const Json& details = member_or_null(counts, "prompt_tokens_details");
  const std::uint64_t input = count_or_zero(counts, "prompt_tokens");
  const std::uint64_t total = count_or_zero(counts, "total_tokens");
  // Gemini counts hidden thinking only in the total, and DeepSeek has its own name for cached tokens.
  return {
      .input_tokens = input,
      .output_tokens = std::max(count_or_zero(counts, "completion_tokens"), total - std::min(total, input)),
      .cached_tokens =
          std::max(count_or_zero(details, "cached_tokens"), count_or_zero(counts, "prompt_cache_hit_tokens")),
      .cache_write_tokens = count_or_zero(details, "cache_write_tokens")};
}

}  // namespace perdure
