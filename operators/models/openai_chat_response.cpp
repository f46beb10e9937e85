#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <set>

#include "engine/base/text.hpp"
#include "operators/models/answer.hpp"
#include "operators/models/openai_chat.hpp"
#include "operators/models/provider_error.hpp"

namespace perdure {
namespace {

using Decoded = std::variant<Answer, Failure>;

Failure unusable_answer(const char* type, std::string why) {
  return {FailureClass::kModelAtFault, type, std::move(why)};
}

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
  if (answer.echo.is_null()) answer.echo.emplace_object();
  answer.echo.get_object().emplace(key, std::move(value));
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

std::string chat_arguments_of(const Json& function) {
  const Json* arguments = json_member(function, "arguments");
  std::string text = arguments == nullptr || arguments->is_null() ? "" : json_to_text(*arguments);
  return trim(text).empty() ? "{}" : std::move(text);
}

Result<void, Failure> read_chat_calls(const Json& message, Answer& answer, const SecretMask& mask) {
  const Json* calls = json_member(message, "tool_calls");
  if (calls == nullptr || is_placeholder(*calls)) return {};
  if (!calls->is_array())
    return unusable_answer(errors::kModelResponse, "the answer's tool_calls is not a list");
  if (calls->get_array().size() > Limits::kCallsPerAnswer) {
    return unusable_answer(errors::kModelResponse,
                           fmt::format("the answer asks for {} tool calls, and the limit is {}",
                                       calls->get_array().size(), Limits::kCallsPerAnswer));
  }
  JsonArray extras;
  bool has_extras = false;
  for (const Json& call : calls->get_array()) {
    const Json* function = json_member(call, "function");
    if (function == nullptr || json_text(*function, "name").empty()) {
      return unusable_answer(errors::kModelResponse, "the answer has a tool call that names no tool");
    }
    answer.calls.push_back({std::string(json_text(call, "id")), std::string(json_text(*function, "name")),
                            chat_arguments_of(*function)});
    JsonObject others = members_to_echo(call, {"id", "type", "index", "function"});
    has_extras |= !others.empty();
    extras.emplace_back(std::move(others));
  }
  if (has_extras) add_to_echo(answer, "calls", std::move(extras), mask);
  return {};
}

void make_call_ids_unique(Answer& answer, const Transcript& transcript) {
  std::set<std::string_view> used;
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    std::string& id = answer.calls[i].id;
    for (std::size_t variant = 0;
         id.empty() || id == "null" || used.contains(id) || chat_call_id_is_taken(transcript, id);
         ++variant) {
      id = made_up_call_id(transcript.turns.size(), i, variant);
    }
    used.insert(id);
  }
}

Result<void, Failure> check_chat_ending(std::string_view reason, const Json& message,
                                        const SecretMask& mask) {
  if (const std::string_view refusal = json_text(message, "refusal"); !refusal.empty()) {
    return unusable_answer(errors::kModelRefusal, "the model refused: " + quote_provider(refusal, mask));
  }
  if (reason == "content_filter") {
    return unusable_answer(errors::kModelRefusal, "the provider's content filter withheld the answer");
  }
  if (reason == "length" || reason == "model_length") {
    return unusable_answer(
        errors::kModelTruncated,
        "the answer was cut off at the token limit; raise max_completion_tokens or max_tokens "
        "in the model's settings, or shorten the conversation");
  }
  if (reason == "error" || reason == "insufficient_system_resource") {
    return Failure{FailureClass::kTransient, errors::kModelUnavailable,
                   fmt::format("the provider broke off the answer ({})", reason)};
  }
  return {};
}

Decoded read_chat_answer(const Transcript& transcript, const Json& choice, const SecretMask& mask) {
  const std::string_view reason = json_text(choice, "finish_reason");
  const Json none;
  const Json* found = json_member(choice, "message");
  const Json& message = found != nullptr ? *found : none;
  PERDURE_TRY(check_chat_ending(reason, message, mask));
  if (!message.is_object()) {
    return permanent({errors::kModelResponse, "the reply's choice has no message; check base_url"});
  }
  Answer answer;
  read_chat_content(message, answer, mask);
  PERDURE_TRY(read_chat_calls(message, answer, mask));
  if (reason == "tool_calls" && answer.calls.empty() && answer.text.empty()) {
    return unusable_answer(errors::kModelResponse, "the answer announces tool calls, but holds none");
  }
  JsonObject fields = members_to_echo(message, {"role", "content", "tool_calls"});
  if (!fields.empty()) add_to_echo(answer, "fields", std::move(fields), mask);
  mask_answer(answer, mask);
  make_call_ids_unique(answer, transcript);
  return answer;
}

Usage read_chat_usage(const Json& body) {
  const Json* usage = json_member(body, "usage");
  const Json* details = usage != nullptr ? json_member(*usage, "prompt_tokens_details") : nullptr;
  const auto tokens = [](const Json* counts, std::string_view key) {
    const Json* count = counts != nullptr ? json_member(*counts, key) : nullptr;
    boost::json::error_code not_a_count;
    return count != nullptr ? count->to_number<std::uint64_t>(not_a_count) : 0;
  };
  return {.model_calls = 1,
          .input_tokens = tokens(usage, "prompt_tokens"),
          .output_tokens = tokens(usage, "completion_tokens"),
          .cached_tokens = tokens(details, "cached_tokens"),
          .cache_write_tokens = tokens(details, "cache_write_tokens")};
}

Failure not_a_completion(const HttpResponse& response, const SecretMask& mask) {
  return permanent(
      {errors::kModelResponse,
       fmt::format("the reply is not a chat completion; check base_url, which usually ends in /v1. "
                   "It reads: {}",
                   abbreviate(quote_provider(response.body, mask), 200))});
}

// A reply that is empty or starts as JSON was probably damaged on the way. Any other is from the wrong place.
Failure unreadable_chat_reply(const HttpResponse& response, const JsonError& error, const SecretMask& mask) {
  const std::string_view text = trim(response.body);
  if (!text.empty() && !text.starts_with('{')) return not_a_completion(response, mask);
  return {FailureClass::kTransient, errors::kModelResponse,
          fmt::format("the reply is not valid JSON ({}); if this persists, check base_url",
                      text.empty() ? "it is empty" : mask.apply(error.message))};
}

}  // namespace

ModelReply decode_chat_response(const Transcript& transcript, const HttpResponse& response,
                                const SecretMask& mask, Timestamp now) {
  constexpr std::size_t kNesting = 2 * Limits::kNesting;  // Arguments may come as a value, deep in the reply.
  auto body = parse_json(response.body, kNesting);
  if (!body) body = parse_json(repair_utf8(response.body), kNesting);
  const Json* error = body ? find_provider_error(*body) : nullptr;
  if (error != nullptr || !response.is_success())
    return {classify_provider_error(response, error, mask, now)};
  if (!body) return {unreadable_chat_reply(response, body.error(), mask)};

  const Json* choices = json_member(*body, "choices");
  if (choices == nullptr) return {not_a_completion(response, mask)};
  if (!choices->is_array() || choices->get_array().empty()) {
    return {Failure{FailureClass::kTransient, errors::kModelResponse, "the reply has no choices"}};
  }
  const Json& choice = choices->get_array().front();
  error = find_provider_error(choice);
  return {error != nullptr ? Decoded(classify_provider_error(response, error, mask, now))
                           : read_chat_answer(transcript, choice, mask),
          read_chat_usage(*body)};
}

}  // namespace perdure
