#include "operators/models/relayed.hpp"

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "operators/http/sse.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/openai_chat.hpp"
#include "operators/models/provider_error.hpp"
#include "operators/models/reply_reader.hpp"
#include "operators/side_sequence.hpp"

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

// A client that did not ask for it expects a choice in every chunk.
bool is_usage_chunk(const Json& event) {
  return member_or_null(event, "usage").is_object() && list_or_empty(event, "choices").empty();
}

std::string event_text(const std::string& type, const std::string& data) {
  return (type.empty() ? "" : "event: " + type + "\n") + "data: " + data + "\n\n";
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
    if (drops_usage && is_usage_chunk(value)) continue;
    text += event_text(mask.apply(events[i].type), value.is_null() ? "[DONE]" : to_json(value));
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

std::string EarlyEvents::feed(std::string_view bytes) {
  std::string ready;
  if (has_stopped_) return ready;
  for (const SseEvent& event : parser_.feed(bytes)) {
    has_stopped_ = !take(event);
    if (has_stopped_) break;
    if (has_text_ && undecided_.empty()) ready += std::exchange(held_, {});
  }
  has_stopped_ |= parser_.buffered() >= SideSequence::kLargeBytes;  // Too much to read on the loop.
  return ready;
}

bool EarlyEvents::take(const SseEvent& event) {
  const ModelCodec& codec = codec_of(transcript_);
  const auto value = parse_json(event.data, kReplyNesting);
  if (!value || !value->is_object() || event.type == "error" || find_provider_error(*value) != nullptr ||
      codec.is_decisive(*value) || is_usage_chunk(*value) || mask_.occurs_in(event.type) ||
      mask_.occurs_in(event.data) || !follow_texts(*value, ""))
    return false;
  has_text_ |= !codec.text_in(*value).empty();
  held_ += event_text(event.type, to_json(*value));
  return true;
}

bool EarlyEvents::follow_texts(const Json& value, std::string_view key) {
  constexpr auto kGrowing = names("content", "text", "delta", "thinking", "summary", "refusal", "reasoning",
                                  "reasoning_content", "reasoning_text");
  if (const JsonArray* items = value.if_array())
    return std::ranges::all_of(*items, [&](const Json& item) { return follow_texts(item, key); });
  if (const JsonObject* members = value.if_object())
    return std::ranges::all_of(
        *members, [&](const auto& member) { return follow_texts(member.value(), member.key()); });
  if (!value.is_string() || std::ranges::count(kGrowing, key) == 0) return true;
  const auto tail = undecided_.try_emplace(std::string(key)).first;
  tail->second += std::string_view(value.get_string());
  if (mask_.occurs_in(tail->second)) return false;
  if (tail->second.erase(0, mask_.undecided_from(tail->second)).empty()) undecided_.erase(tail);
  return true;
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
