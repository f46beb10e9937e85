#include <fmt/core.h>

#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class Anthropic : public CodecFixture {
 protected:
  Anthropic() : CodecFixture(ModelApi::kAnthropic) {}

  ModelReply decode_message(std::string_view content, std::string_view reason = "end_turn") const {
    return decode(200, fmt::format(R"({{"content": {}, "stop_reason": "{}", "usage": {{"input_tokens": 7,
      "output_tokens": 3, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 100}}}})",
                                   content, reason));
  }
  static std::string begin(int index, std::string_view block) {
    return fmt::format(R"({{"type": "content_block_start", "index": {}, "content_block": {}}})", index,
                       block);
  }
  static std::string add(int index, std::string_view delta) {
    return fmt::format(R"({{"type": "content_block_delta", "index": {}, "delta": {}}})", index, delta);
  }

  const std::string start_ =
      R"({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 7, "output_tokens": 1}}})";
  const std::string ending_ = R"({"type": "message_delta", "delta": {"stop_reason": "tool_use"},
                                  "usage": {"input_tokens": null, "output_tokens": 3}})";
  const std::string stop_ = R"({"type": "message_stop"})";
  const std::string call_ = R"({"type": "tool_use", "id": "c", "name": "look", "input": {}})";
};

TEST_F(Anthropic, BlocksGoBackInOrderAndAreStoredOnce) {
  const char* content =
      R"([{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "text", "text": "Wait"},
    {"type": "tool_use", "id": "c", "name": "look", "input": {"order": 19.99}, "caller": {"type": "direct"}},
    {"type": "redacted_thinking", "data": "d"}, {"type": "text", "text": " here", "citations": [1]}, {"type": "novel"}])";
  const Answer answer = answer_in(decode_message(content, "tool_use"));
  for (const char* once : {"Wait", "order", "look"})
    EXPECT_FALSE(contains(to_json(answer.provider_state), once));
  Turn turn = turn_of(answer, "No such order", true);
  turn.follow_up = "Hurry.";
  const JsonArray history = history_of(turn);
  EXPECT_EQ(canonical_json(history.at(0).at("content")), canonical(content));
  EXPECT_EQ(canonical_json(history.at(1)), canonical(R"({"role": "user", "content": [{"type": "tool_result",
    "tool_use_id": "c", "content": "No such order", "is_error": true}, {"type": "text", "text": "Hurry."}]})"));

  const JsonArray foreign = history_of(foreign_turn_of(answer));
  EXPECT_EQ(foreign.at(0).at("content").as_array().size(), 2U);
  EXPECT_EQ(foreign.at(0).at("content").at(1).at("id"), foreign.at(1).at("content").at(0).at("tool_use_id"));
}

TEST_F(Anthropic, NothingEmptyIsSent) {
  transcript_.prompt = " ";
  EXPECT_EQ(request().at("messages").at(0).at("content"), "(no message)");
  const Answer answer = answer_in(
      decode_message(R"([{"type": "text", "text": ""}, {"type": "text", "text": "\n"}, )" + call_ + "]"));
  EXPECT_EQ(canonical_json(history_of(turn_of(answer, ""))),
            canonical(R"([{"role": "assistant", "content": [)" + call_ +
                      R"(]}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]}])"));
  EXPECT_EQ(history_of(turn_of(answer, "", true)).at(1).at("content").at(0).at("content"), "(no output)");
  const Answer blank = answer_in(decode_message(R"([{"type": "text", "text": "\n"}])"));
  EXPECT_EQ(to_json(history_of(corrected_turn_of(blank)).at(0).at("content")),
            R"j([{"type":"text","text":"(no answer)"}])j");
}

TEST_F(Anthropic, APausedTurnGoesBackWithNoUserMessage) {
  const Answer answer =
      answer_in(decode_message(R"([{"type": "server_tool_use", "id": "s"}])", "pause_turn"));
  EXPECT_TRUE(answer.paused);
  EXPECT_EQ(to_json(history_of(answer)),
            R"([{"role":"assistant","content":[{"type":"server_tool_use","id":"s"}]}])");
  EXPECT_FALSE(answer_in(decode_message("[]")).paused);
}

TEST_F(Anthropic, ASecretThatSpansBlocksIsMasked) {
  const Answer answer = answer_in(decode_message(R"([{"type": "thinking", "thinking": "hunter2"},
    {"type": "text", "text": "a hun"}, {"type": "text", "text": "ter2 b"}])"));
  EXPECT_EQ(to_json(history_of(answer).at(0).at("content")),
            R"([{"type":"thinking","thinking":"***[masked:S]"},{"type":"text","text":"a ***[masked:S] b"}])");
}

TEST_F(Anthropic, OnlyAKnownEndingIsAnAnswerButAllArePaidFor) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"stop_sequence", "answer"},
      {"max_tokens", "model_at_fault ModelTruncatedError"},
      {"model_context_window_exceeded", "model_at_fault ModelContextError"},
      {"refusal", "model_at_fault ModelRefusalError"},
      {"schema_enforcement_failed", "model_at_fault ModelResponseError"},
      {"server_timeout", "transient ModelUnavailableError"},
      {"novel", "model_at_fault ModelResponseError"},
      {"", "model_at_fault ModelResponseError"},
  };
  for (const auto& [reason, kind] : cases) {
    const ModelReply reply = decode_message("[" + call_ + "]", reason);
    EXPECT_EQ(kind_of_reply(reply), kind) << reason;
    EXPECT_EQ(reply.usage, (Usage{1, 127, 3, 20, 100}));
  }
}

TEST_F(Anthropic, AStreamIsJoinedAndMaskedAcrossFragments) {
  const ModelReply reply =
      decode_events({start_, begin(0, R"({"type": "thinking", "thinking": "", "signature": ""})"),
                     add(0, R"({"type": "thinking_delta", "thinking": "hun"})"), R"({"type": "ping"})",
                     add(0, R"({"type": "thinking_delta", "thinking": "ter2"})"),
                     add(0, R"({"type": "signature_delta", "signature": "s"})"),
                     begin(1, R"({"type": "text", "text": ""})"),
                     add(1, R"({"type": "citations_delta", "citation": {"url": "u"}})"),
                     add(1, R"({"type": "text_delta", "text": "Wait"})"),
                     begin(2, R"({"type": "server_tool_use", "input": {}})"),
                     add(2, R"({"partial_json": "{\"q\": \"hun"})"), add(2, R"({"partial_json": "ter2\"}"})"),
                     begin(3, call_), add(3, R"({"partial_json": "{oops"})"), begin(4, call_),
                     R"({"type": "content_block_stop", "index": 4, "incomplete": true})", ending_, stop_});
  EXPECT_EQ(reply.usage, (Usage{1, 7, 3}));
  const Answer answer = answer_in(reply);
  EXPECT_EQ(answer.calls.at(0).arguments, "{oops");
  EXPECT_EQ(canonical_json(history_of(answer).at(0).at("content")), canonical(R"([
    {"type": "thinking", "thinking": "***[masked:S]", "signature": "s"}, {"type": "text", "text": "Wait", "citations": [{"url": "u"}]},
    {"type": "server_tool_use", "input": {"q": "***[masked:S]"}}, )" + call_ + "]"));
}

TEST_F(Anthropic, ACallWithoutInputCountsOnlyIfItsBlockEnds) {
  const std::string close = R"({"type": "content_block_stop", "index": 0})";
  EXPECT_EQ(answer_in(decode_events({start_, begin(0, call_), close, ending_, stop_})).calls.at(0).arguments,
            "{}");
  EXPECT_EQ(kind_of_reply(decode_events({start_, begin(0, call_), ending_, stop_})),
            "transient ModelUnavailableError");
}

TEST_F(Anthropic, AStreamThatFailsKeepsOnlyItsUsage) {
  const auto error = [](std::string_view members) {
    return fmt::format(R"({{"type": "error", "error": {{{}}}}})", members);
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"type": "ping"})", "transient ModelUnavailableError"},
      {error(R"("type": "overloaded_error")"), "transient ModelUnavailableError"},
      {error(R"("type": "rate_limit_error")"), "transient ModelRateLimitError"},
      {error(R"("type": "rate_limit_error", "details": {"error_code": "contract_spend_limit_reached"})"),
       "permanent ModelQuotaError"},
      {error(R"("type": "invalid_request_error", "message": "Your credit balance is too low")"),
       "permanent ModelQuotaError"},
      {error(R"("type": "not_found_error")"), "permanent ModelRequestError"},
  };
  for (const auto& [last, kind] : cases) {
    const ModelReply reply = decode_events({start_, begin(0, call_), ending_, last});
    EXPECT_EQ(kind_of_reply(reply), kind) << last;
    EXPECT_EQ(reply.usage, (Usage{1, 7, 3}));
  }
  EXPECT_EQ(kind_of_reply(decode_events({start_, add(0, R"({"text": "x"})"), ending_, stop_})),
            "transient ModelUnavailableError");
}

}  // namespace
}  // namespace perdure
