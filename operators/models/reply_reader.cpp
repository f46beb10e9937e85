#include "operators/models/reply_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "operators/models/answer.hpp"
#include "operators/models/lenient_json.hpp"
#include "operators/models/provider_error.hpp"
#include "operators/models/request_body.hpp"

namespace perdure {
namespace {

bool shows_replaced_bytes(const Answer& answer) {
  return has_replacement_character(answer.text) ||
         std::ranges::any_of(answer.calls, has_replacement_character, &RequestedCall::arguments);
}

bool looks_like_events(std::string_view body) {
  body = trim(body);
  return body.starts_with("data:") || body.starts_with("event:") || body.starts_with(':');
}

Failure damaged_reply(std::string why) {
  return {FailureClass::kTransient, errors::kModelResponse, std::move(why)};
}

Failure oversized_reply() {
  return permanent({errors::kPayloadTooLarge,
                    fmt::format("the streamed answer is larger than the limit of {} MiB; set a limit on "
                                "its tokens in the model's settings",
                                Limits::kPayloadBytes / Limits::kMiB)});
}

void make_call_ids_unique(Answer& answer, const Transcript& transcript) {
  std::set<std::string_view> used;
  for (std::size_t i = 0; i < answer.calls.size(); ++i) {
    std::string& id = answer.calls[i].id;
    for (std::size_t variant = 0;
         id.empty() || id == "null" || used.contains(id) || call_id_is_taken(transcript, id); ++variant) {
      id = made_up_call_id(transcript.turns.size(), i, variant);
    }
    used.insert(id);
  }
}

}  // namespace

// An error or a count of tokens is worth reading whatever bytes surround it.
Result<Json, JsonError> ReplyReader::parse_reply(const std::string& text) {
  auto value = parse_json(text, kReplyNesting);
  if (value || is_utf8(text)) return value;
  was_repaired_ = true;
  return parse_json(repair_utf8(text), kReplyNesting);
}

bool ReplyReader::feed(const HttpResponse& head, std::string_view bytes) {
  if (has_ended_) return !failure_;
  if (!head_) head_ = HttpResponse{head.status, head.headers};
  if (!assembler_) {
    is_plain_ = is_plain_ || trim(bytes).starts_with('{');
    if (is_plain_ || trim(bytes).empty()) {
      if (head_->body.append(bytes).size() > Limits::kPayloadBytes) fail(oversized_reply());
      return !failure_;
    }
    assembler_ = codec_.assembler();
    parser_.feed(std::exchange(head_->body, {}));  // Spaces complete no event, but may begin a line.
  }
  for (const SseEvent& event : parser_.feed(bytes)) take_event(event);
  if (parser_.overflowed() && !has_ended_) fail(oversized_reply());
  return !failure_;
}

void ReplyReader::take_event(const SseEvent& event) {
  if (has_ended_) return;
  const std::string_view data = trim(event.data);
  if (data == "[DONE]") {
    has_ended_ = codec_.ends_with_done;
    return;
  }
  const auto value = parse_reply(event.data);
  if (value) has_ended_ = assembler_->take(*value);
  if (value && gathers_text_) text_ += codec_.text_in(*value);
  const Json* error = value ? find_provider_error(*value) : nullptr;
  if (error != nullptr || event.type == "error") {
    error_.emplace(value ? *value : Json(data));
    if (error != nullptr) error_.emplace(*error);
    has_ended_ = true;
  } else if (!value && (event.type.empty() || data.starts_with('{'))) {
    fail(damaged_reply(
        fmt::format("an event of the stream is not valid JSON ({})", mask_.apply(value.error().message))));
  } else if (assembler_->bytes() > Limits::kPayloadBytes) {
    fail(oversized_reply());
  }
}

std::string ReplyReader::take_text(bool is_whole) {
  std::string text = text_mask_.feed(std::exchange(text_, {}));
  return is_whole ? text + text_mask_.finish() : text;
}

void ReplyReader::fail(Failure failure) {
  failure_ = std::move(failure);
  has_ended_ = true;
}

ModelReply ReplyReader::finish(const HttpOutcome& outcome, Timestamp now) {
  if (!head_ && outcome && outcome->is_success() && looks_like_events(outcome->body))
    feed(*outcome, outcome->body);
  if (assembler_) return finish_stream(outcome, now);
  if (failure_) return {*failure_};
  if (!outcome) return {outcome.error().failure};
  return read_plain(head_ ? *head_ : *outcome, now);
}

ModelReply ReplyReader::finish_stream(const HttpOutcome& outcome, Timestamp now) {
  if (const auto last = parser_.finish(); last && (trim(last->data) == "[DONE]" || parse_reply(last->data)))
    take_event(*last);
  const Json body = assembler_->finish();
  if (error_) return {classify_provider_error(*head_, &*error_, mask_, now), usage_in(body)};
  if (failure_) return {*failure_, usage_in(body)};
  if (has_ended_) return read_body(*head_, body, now);
  return {outcome ? broken_off_answer("the stream ended before its last event") : outcome.error().failure,
          usage_in(body)};
}

ModelReply ReplyReader::read_plain(const HttpResponse& response, Timestamp now) {
  const auto body = parse_reply(response.body);
  if (body) return read_body(response, *body, now);
  if (!response.is_success()) return {classify_provider_error(response, nullptr, mask_, now)};
  // A reply that is empty or starts as JSON was probably damaged on the way.
  const std::string_view text = trim(response.body);
  if (!text.empty() && !text.starts_with('{')) return {from_wrong_place(response)};
  return {damaged_reply(fmt::format("the reply is not valid JSON ({}); if this persists, check base_url",
                                    text.empty() ? "it is empty" : mask_.apply(body.error().message)))};
}

ModelReply ReplyReader::read_body(const HttpResponse& response, const Json& body, Timestamp now) const {
  Usage usage = usage_in(body);
  if (const Json* error = find_provider_error(body); error != nullptr || !response.is_success())
    return {classify_provider_error(response, error, mask_, now), usage};
  if (json_member(body, codec_.reply_key) == nullptr) return {from_wrong_place(response)};
  auto answer = codec_.answer(body, mask_);
  if (answer || answer.error().cause == FailureClass::kModelAtFault) usage.model_calls = 1;
  if (!answer) return {answer.error(), usage};
  if (was_repaired_ && shows_replaced_bytes(*answer)) return {answer_that_is_not_text(), usage};
  make_call_ids_unique(*answer, transcript_);
  return {*std::move(answer), usage};
}

Failure ReplyReader::from_wrong_place(const HttpResponse& response) const {
  return permanent(
      {errors::kModelResponse,
       fmt::format("the reply is not {}; check api, and base_url, which usually ends in /v1. It reads: {}",
                   codec_.reply_name, abbreviate(quote_provider(response.body, mask_), 200))});
}

// What failed was paid for if the provider counted tokens for it.
Usage ReplyReader::usage_in(const Json& body) const {
  Usage usage = codec_.usage(member_or_null(body, "usage"));
  usage.model_calls = usage.tokens() > 0 ? 1 : 0;
  return usage;
}

}  // namespace perdure
