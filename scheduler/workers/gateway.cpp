#include "scheduler/workers/gateway.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "engine/base/text.hpp"
#include "operators/http/sse.hpp"
#include "scheduler/api/exchange.hpp"
#include "scheduler/http/error_json.hpp"

namespace perdure {
namespace {

// They change what the provider answers. All others describe the client, or belong to the task's model.
constexpr auto kForwardedHeaders = names("anthropic-beta", "anthropic-version", "anthropic-workspace-id",
                                         "openai-beta", "openai-organization", "openai-project");

std::optional<ModelApi> api_at(const ApiRequest& request) {
  const std::string path = fmt::format("{}", fmt::join(request.path, "/"));
  if (request.method != "POST") return std::nullopt;
  if (path == "v1/chat/completions") return ModelApi::kOpenAiChat;
  if (path == "v1/responses") return ModelApi::kOpenAiResponses;
  if (path == "v1/messages") return ModelApi::kAnthropic;
  return std::nullopt;
}

// The start of what the user said last, if the request ends with that. The history itself is not stored.
Json last_prompt(const JsonObject& body) {
  constexpr std::size_t kPromptBytes = 1000;
  const Json* said = body.contains("messages") ? &body.at("messages") : body.if_contains("input");
  if (said != nullptr && said->is_array() && !said->get_array().empty()) {
    const Json& last = said->get_array().back();
    said = json_text(last, "role") == "user" ? json_member(last, "content") : nullptr;
  }
  if (said != nullptr && said->is_array() && !said->get_array().empty())
    said = json_member(said->get_array().front(), "text");
  return said != nullptr && said->is_string() ? Json(abbreviate(said->get_string(), kPromptBytes)) : Json();
}

// The engine has made the model's `request_retries` already.
ApiResponse without_retries(ApiResponse response) {
  response.headers.emplace_back("X-Should-Retry", "false");
  return response;
}

// Both providers' clients read this shape.
ApiResponse provider_error(int status, const Error& error) {
  return without_retries(
      json_response(JsonObject{{"type", "error"}, {"error", json_of_error(error)}}, status));
}

}  // namespace

bool is_for_gateway(const ApiRequest& request) {
  return !request.path.empty() && request.path.front() == "v1";
}

Result<void> check_gateway_route(const ApiRequest& request) {
  if (api_at(request)) return {};
  return Error{errors::kNotFound,
               "Perdure's gateway passes on only POST /v1/chat/completions, /v1/responses and /v1/messages; "
               "make other requests in a tool, with a client and a key of its own"};
}

Result<ExternalRequest> read_gateway_request(const ApiRequest& request, std::string_view masked) {
  ExternalRelay relay{.api = *api_at(request)};
  PERDURE_ASSIGN(relay.body, parse_request_body(masked));
  if (masked != request.body) {
    PERDURE_ASSIGN(relay.unmasked, parse_request_body(request.body));
  }
  relay.prompt = last_prompt(relay.body);
  for (const auto& [name, value] : request.headers) {
    if (std::ranges::count(kForwardedHeaders, name) > 0) relay.headers.push_back({name, {{.text = value}}});
  }
  if (const std::string_view step = request.header("perdure-step"); !step.empty()) {
    const auto [end, problem] = std::from_chars(step.begin(), step.end(), relay.within);
    if (problem != std::errc() || end != step.end())
      return Error{errors::kUsage, "the header Perdure-Step must be the number of an open model step"};
  }
  return ExternalRequest{.body = std::move(relay)};
}

ApiResponse gateway_response(const ExternalReply& reply) {
  const auto error_of = [](const Failure& failure) { return Error{failure.type, failure.message}; };
  if (reply.verdict == ExternalVerdict::kRefused) return gateway_refusal(error_of(*reply.failure));
  if (reply.verdict == ExternalVerdict::kWait) {
    return provider_error(409, reply.failure ? error_of(*reply.failure)
                                             : Error{errors::kConflict,
                                                     "the task is stopping; end the process, and it is "
                                                     "started again when the task goes on"});
  }
  if (reply.end.answer) {
    std::string body = json_to_text(reply.end.answer->provider_state);
    const bool is_stream = body.starts_with("data: ") || body.starts_with("event: ");
    return {200, std::move(body), is_stream ? "text/event-stream" : "application/json"};
  }
  if (reply.trouble && reply.trouble->status >= 400)
    return without_retries({reply.trouble->status, reply.trouble->body});
  return provider_error(502, error_of(*reply.end.failure));
}

void finish_stream(EventStream& stream, std::size_t events_sent, const ApiResponse& response) {
  if (response.status != 200) {
    stream.send("error", response.body);
  } else {
    const std::vector<SseEvent> events = SseParser().feed(response.body);
    for (std::size_t i = events_sent; i < events.size(); ++i) stream.send(events[i].type, events[i].data);
  }
  stream.close();
}

ApiResponse gateway_refusal(const Error& error) { return provider_error(refusal(error).status, error); }

}  // namespace perdure
