#include "operators/models/relayed.hpp"

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "operators/http/sse.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai_chat.hpp"
#include "operators/models/reply_reader.hpp"

namespace perdure {
namespace {

// A streamed chat completion counts its tokens only if it is told to, and the task's limits need them.
bool adds_request_for_usage(const Transcript& transcript) {
  const JsonObject& body = transcript.relayed->body;
  const Json* stream = body.if_contains("stream");
  const Json* options = body.if_contains("stream_options");
  return transcript.model->api == ModelApi::kOpenAiChat && stream != nullptr && *stream == true &&
         takes_stream_options(transcript) &&
         (options == nullptr || member_or_null(*options, "include_usage") != true);
}

// The events are masked together, since a secret may be spread over several.
std::string masked_events(std::string_view body, bool drops_usage, const SecretMask& mask) {
  SseParser parser;
  std::vector<SseEvent> events = parser.feed(body);
  if (auto last = parser.finish()) events.push_back(*std::move(last));
  Json values = JsonArray();
  for (const SseEvent& event : events) {
    auto value = parse_json(repair_utf8(event.data), kReplyNesting);
    values.get_array().push_back(value ? *std::move(value) : Json());
  }
  mask.apply_within(values);
  std::string text;
  for (std::size_t i = 0; i < events.size(); ++i) {
    const Json& value = values.get_array()[i];
    if (value.is_null() && trim(events[i].data) != "[DONE]") continue;
    // A client that did not ask for it expects a choice in every chunk.
    if (drops_usage && member_or_null(value, "usage").is_object() && list_or_empty(value, "choices").empty())
      continue;
    if (!events[i].type.empty()) text += "event: " + mask.apply(events[i].type) + "\n";
    text += "data: " + (value.is_null() ? "[DONE]" : to_json(value)) + "\n\n";
  }
  return text;
}

std::string masked_body(const Transcript& transcript, const std::string& body, const SecretMask& mask) {
  auto value = parse_json(repair_utf8(body), kReplyNesting);
  if (!value) return masked_events(body, adds_request_for_usage(transcript), mask);
  mask.apply_within(*value);
  return to_json(*value);
}

}  // namespace

std::string encode_relayed_request(const Transcript& transcript) {
  Json body = transcript.relayed->body;
  if (adds_request_for_usage(transcript))
    make_map(body.get_object()["stream_options"])["include_usage"] = true;
  return to_json(body);
}

ModelReply read_relayed_reply(const Transcript& transcript, const HttpOutcome& outcome,
                              const SecretMask& mask, Timestamp now) {
  ModelReply reply = ReplyReader(transcript, mask).finish(outcome, now);
  if (const auto* failure = std::get_if<Failure>(&reply.outcome)) {
    if (outcome && !outcome->is_success()) {
      reply.trouble = std::make_shared<const RelayTrouble>(
          RelayTrouble{outcome->status, mask.apply_to_json_text(outcome->body)});
    }
    if (!outcome || !outcome->is_success() || failure->cause != FailureClass::kModelAtFault) return reply;
    if (!is_utf8(outcome->body)) return reply;
    reply.outcome = Answer();  // An agent could not use it, but its client may.
  }
  std::get<Answer>(reply.outcome).provider_state = masked_body(transcript, outcome->body, mask);
  return reply;
}

}  // namespace perdure
