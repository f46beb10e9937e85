#include "operators/models/provider_error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "engine/base/text.hpp"
#include "operators/models/lenient_json.hpp"

namespace perdure {
namespace {

bool error_is_named(const Json& error, std::initializer_list<std::string_view> names) {
  const Json* details = json_member(error, "details");
  const std::string_view detail = details != nullptr ? json_text(*details, "error_code") : "";
  return std::ranges::any_of(names, [&](std::string_view name) {
    return name == json_text(error, "code") || name == json_text(error, "type") || name == detail;
  });
}

bool reports_spent_quota(const Json& error) {
  // Gemini tells a daily quota from a rate limit only by the quota's id.
  const Json* details = json_member(error, "details");
  if (details != nullptr && to_json(*details).find("PerDay") != std::string::npos) return true;
  // Anthropic reports this as an invalid request.
  if (json_text(error, "message").starts_with("Your credit balance is too low")) return true;
  return error_is_named(error, {"insufficient_quota", "billing_error", "credit_balance_exhausted",
                                "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
                                "organization_usage_limit_exceeded", "enforced_spend_limit_reached",
                                "contract_spend_limit_reached"});
}

// The status that an error inside a successful response stands for.
int status_implied_by(const Json& error) {
  for (const std::string_view key : {"code", "status_code", "status"}) {
    const Json* member = json_member(error, key);
    const std::string text = member != nullptr ? json_to_text(*member) : "";
    int status = 0;
    std::from_chars(text.data(), text.data() + text.size(), status);
    if (status >= 400 && status < 600) return status;
  }
  if (error_is_named(error, {"rate_limit_exceeded", "rate_limit_error", "slow_down"})) return 429;
  if (error_is_named(error, {"invalid_api_key", "authentication_error", "permission_error"})) return 401;
  if (error_is_named(error, {"model_not_found", "not_found_error"})) return 404;
  if (error_is_named(error, {"invalid_request_error", "context_length_exceeded", "request_too_large",
                             "invalid_prompt", "data_residency_mismatch"}))
    return 400;
  return 500;
}

// Gemini gives the wait in the error's details, as "37s" or "0.5s".
Duration wait_in_details(const Json& error) {
  constexpr double kDay = 24 * 3600;
  for (const Json& detail : list_or_empty(error, "details")) {
    const std::string_view delay = json_text(detail, "retryDelay");
    double seconds = 0;
    std::from_chars(delay.data(), delay.data() + delay.size(), seconds);
    if (seconds > 0)
      return std::chrono::round<Duration>(std::chrono::duration<double>(std::min(seconds, kDay)));
  }
  return {};
}

// Few providers have a code for it.
bool reports_full_window(int status, const Json& error, std::string_view words) {
  constexpr auto kPhrases = names(
      "prompt is too long", "input is too long", "context length", "context window", "context limit",
      "context size", "maximum number of tokens allowed", "reduce the length of the messages",
      "maximum prompt length", "pdf pages may be provided", "too many images", "maximum number of images");
  if (status == 413 || error_is_named(error, {"context_length_exceeded", "request_too_large",
                                              "exceed_context_size_error", "string_above_max_length"}))
    return true;
  const std::string said = lowercase(words);
  return (status == 400 || status == 422) && std::ranges::any_of(kPhrases, [&](std::string_view phrase) {
           return said.find(phrase) != std::string::npos;
         });
}

// The message holds only advice.
Failure provider_verdict(int status, const Json& error, std::string_view words, bool asks_to_wait) {
  using enum FailureClass;
  if (reports_spent_quota(error) || (status == 402 && !asks_to_wait)) {
    return {kPermanent, errors::kModelQuota, "check the account's credit and limits, then retry"};
  }
  if (reports_full_window(status, error, words)) return {kPermanent, errors::kModelContext};
  if (error_is_named(error, {"tool_use_failed"})) return {kModelAtFault, errors::kModelResponse};
  if (error_is_named(error, {"content_filter", "bio_policy", "misalignment_policy_violation"}))
    return {kPermanent, errors::kModelRefusal};
  if (status == 401 || status == 403) {
    return {kPermanent, errors::kModelAuthentication, "check api_key_env and the key that it names"};
  }
  if (status == 429 || status == 402) return {kTransient, errors::kModelRateLimit};
  if (status == 408 || status == 409 || status >= 500) return {kTransient, errors::kModelUnavailable};
  if (status < 400) return {kPermanent, errors::kModelRequest, "redirects are not followed; check base_url"};
  const bool wrong_place = status == 404 || status == 405;
  return {kPermanent, errors::kModelRequest, wrong_place ? "check the model's name and base_url" : ""};
}

std::string words_of_provider(const Json& error) {
  const Json* message = json_member(error, "message");
  std::string words = json_to_text(message != nullptr && !message->is_null() ? *message : error);
  // OpenRouter's own message is generic, and that of the provider behind it is here.
  const Json* metadata = json_member(error, "metadata");
  const std::string_view raw = metadata != nullptr ? json_text(*metadata, "raw") : "";
  if (!raw.empty()) words.append(": ").append(raw);
  return words;
}

}  // namespace

const Json* find_provider_error(const Json& body) {
  if (body.is_array())
    return body.get_array().empty() ? nullptr : find_provider_error(body.get_array().front());
  if (json_text(body, "object") == "error") return &body;
  const Json* error = json_member(body, "error");
  const bool is_map = error != nullptr && error->is_object() && !error->get_object().empty();
  if (is_map || !json_text(body, "error").empty()) return error;
  if (json_text(body, "type") == "error") return &body;
  const JsonArray& choices = list_or_empty(body, "choices");
  return choices.empty() ? nullptr : find_provider_error(choices.front());
}

Failure classify_provider_error(const HttpResponse& response, const Json* error, const SecretMask& mask,
                                Timestamp now) {
  const Json none;
  const Json& reported = error != nullptr ? *error : none;
  const int status = response.is_success() ? status_implied_by(reported) : response.status;
  const std::string words =
      quote_provider(error != nullptr ? words_of_provider(*error) : response.body, mask);
  Failure failure = provider_verdict(status, reported, words, !response.header("retry-after").empty());
  if (failure.cause != FailureClass::kModelAtFault && failure.type != errors::kModelContext) {
    const std::string_view should_retry = response.header("x-should-retry");
    if (should_retry == "true") failure.cause = FailureClass::kTransient;
    if (should_retry == "false") failure.cause = FailureClass::kPermanent;
  }
  if (failure.cause == FailureClass::kTransient)
    failure.retry_after = std::max(response.retry_after(now), wait_in_details(reported));

  std::string message = response.is_success() ? "the reply is an error" : fmt::format("status {}", status);
  if (!words.empty()) message += ": " + words;
  if (!failure.message.empty()) message += fmt::format(" ({})", failure.message);
  failure.message = std::move(message);
  return failure;
}

std::string quote_provider(std::string_view text, const SecretMask& mask) {
  return abbreviate(trim(mask.apply_to_json_text(std::string(text))), 1000);
}

}  // namespace perdure
