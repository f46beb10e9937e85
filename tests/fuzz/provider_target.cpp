// The input's first line is an API, a status and a header, as in "chat 429 retry-after: 2". The rest is the
// body.

#include <charconv>
#include <set>

#include "journal/record_codec.hpp"
#include "operators/models/reply_reader.hpp"
#include "operators/models/request_body.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/operators/conversation.hpp"

namespace perdure {
namespace {

constexpr Timestamp kTimeOfReply{std::chrono::sys_days(std::chrono::year(2026) / 1 / 1)};

ModelDef model_of_api(std::string_view name) {
  if (name.starts_with('m')) return {.api = ModelApi::kAnthropic};
  return {.api = name.starts_with('r') ? ModelApi::kOpenAiResponses : ModelApi::kOpenAiChat};
}

StepRecord record_of_reply(const ModelReply& reply) {
  StepFinished finished{.usage = reply.usage};
  if (const auto* answer = std::get_if<Answer>(&reply.outcome)) {
    finished.answer = std::make_shared<const Answer>(*answer);
  } else {
    finished.failure = std::get<Failure>(reply.outcome);
  }
  return finished;
}

std::string read_reply_pieces(const Transcript& transcript, const HttpResponse& head,
                              const std::vector<std::string_view>& pieces) {
  ReplyReader reader(transcript, fuzzed_mask());
  for (const std::string_view piece : pieces) {
    if (!reader.feed(head, piece)) break;
  }
  return encode_content(record_of_reply(reader.finish(head, kTimeOfReply)));
}

std::string request_after(const ModelDef& model, Turn turn) {
  const Transcript transcript{.model = &model, .model_name = "m", .prompt = "Hi", .turns = {std::move(turn)}};
  std::string body(encode_model_request(transcript));
  require(bool(parse_json(body, Limits::kStoredNesting)), body);
  return body;
}

void check_answer(const ModelDef& model, const Answer& answer, const Answer& replayed) {
  require_masked(answer.text);
  std::set<std::string> ids;
  for (const RequestedCall& call : answer.calls) {
    require(!call.id.empty() && ids.insert(call.id).second && !call.name.empty(), call.id);
    require(!call.arguments.empty() && is_utf8(call.arguments), call.arguments);
  }
  // A retry sends what the first attempt would have sent.
  require_same(request_after(model, turn_of(replayed)), request_after(model, turn_of(answer)));
  // A fallback model can take the conversation over.
  for (const char* other : {"chat", "responses", "messages"})
    request_after(model_of_api(other), foreign_turn_of(answer));
}

void check_model_reply(const ModelDef& model, const ModelReply& reply, bool status_is_success) {
  const RecordBody stored = stored_and_read(record_of_reply(reply));
  require_masked(encode_content(stored));
  if (const auto* answer = std::get_if<Answer>(&reply.outcome)) {
    require(status_is_success && reply.usage.model_calls == 1);
    return check_answer(model, *answer, *std::get<StepFinished>(std::get<StepRecord>(stored)).answer);
  }
  const auto& failure = std::get<Failure>(reply.outcome);
  require_message(failure.message);
  require(failure.type.ends_with("Error") && failure.cause != FailureClass::kDeferral, failure.type);
  require(failure.retry_after >= Duration::zero() && failure.retry_after <= std::chrono::days(1));
}

}  // namespace

void fuzz_provider(std::string_view input) {
  std::string_view first = take_input_part(input);
  const ModelDef model = model_of_api(take_input_part(first, " "));
  const std::string_view status = take_input_part(first, " ");
  HttpResponse response{.status = 200, .headers = std::string(first)};
  std::from_chars(status.begin(), status.end(), response.status);

  const Transcript transcript{.model = &model};
  if (response.is_success()) {
    require_same(read_reply_pieces(transcript, response, cut_into_pieces(input)),
                 read_reply_pieces(transcript, response, {input}));
  }
  response.body = input;
  check_model_reply(model, ReplyReader(transcript, fuzzed_mask()).finish(response, kTimeOfReply),
                    response.is_success());
}

}  // namespace perdure
