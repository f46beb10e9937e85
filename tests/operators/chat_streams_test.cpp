#include <fmt/core.h>

#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class ChatStreams : public CodecFixture {
 protected:
  static std::string chunk(std::string_view delta) {
    return fmt::format(R"({{"choices": [{{"delta": {}}}]}})", delta);
  }

  Answer answer_of(const std::vector<std::string>& deltas) const {
    std::vector<std::string> events;
    events.reserve(deltas.size() + 2);
    for (const std::string& delta : deltas) events.push_back(chunk(delta));
    events.emplace_back(R"({"choices": [{"finish_reason": "stop"}]})");
    events.emplace_back("[DONE]");
    return answer_in(decode_events(events));
  }

  const std::string hi_ = stream_of({chunk(R"({"content": "Hi"})")});
  const std::string done_ = "data: [DONE]\n\n";
};

TEST_F(ChatStreams, TellsCallsApartHoweverTheServerNumbersThem) {
  const std::vector<std::vector<std::string>> cases = {
      // Interleaved.
      {R"({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\":"}})",
       R"({"index": 1, "id": "b", "function": {"name": "f", "arguments": "{}"}})",
       R"({"index": 0, "function": {"arguments": "1}"}})"},
      // Ollama: all at one index.
      {R"({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\":1}"}})",
       R"({"index": 0, "id": "b", "function": {"name": "f", "arguments": ""}})"},
      // Gemini: no index, and empty ids.
      {R"({"id": "", "function": {"name": "f", "arguments": "{\"x\":1}"}})",
       R"({"id": "", "function": {"name": "f", "arguments": "{}"}})"},
      // A new id with each fragment.
      {R"({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\""}})",
       R"({"index": 0, "id": "b", "function": {"name": "", "arguments": ":1}"}})",
       R"({"index": 1, "id": "c", "function": {"name": "f"}})"},
      // The id and the name with each fragment; and arguments as a value, as llama.cpp has sent them.
      {R"({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{\"x\""}})",
       R"({"index": 0, "id": "a", "function": {"name": "f", "arguments": ":1}"}})",
       R"({"index": 1, "id": "b", "function": {"name": "f", "arguments": {}}})"},
  };
  for (std::vector<std::string> deltas : cases) {
    for (std::string& delta : deltas) delta = fmt::format(R"({{"tool_calls": [{}]}})", delta);
    const Answer answer = answer_of(deltas);
    std::string calls;
    for (const RequestedCall& call : answer.calls) calls.append(call.name).append(call.arguments);
    ASSERT_EQ(calls, R"(f{"x":1}f{})") << deltas[0];
    EXPECT_NE(answer.calls[0].id, answer.calls[1].id);
  }
}

TEST_F(ChatStreams, ACallThatIsStatedAgainIsOneCall) {
  const auto call = [](std::string_view arguments) {
    return fmt::format(
        R"({{"tool_calls": [{{"index": 0, "id": "a", "function": {{"name": "f", "arguments": {}}}}}]}})",
        arguments);
  };
  for (const char* first : {R"("{\"x\":1}")", R"("{}")"}) {
    const Answer answer = answer_of({call(first), call(R"("{\"x\":1}")")});
    ASSERT_EQ(answer.calls.size(), 1U) << first;
    EXPECT_EQ(answer.calls[0].name + answer.calls[0].arguments, R"(f{"x":1})");
  }
  EXPECT_EQ(answer_of({call(R"("{\"x\":1}")"), call(R"("{\"x\":2}")")}).calls.size(), 2U);
}

TEST_F(ChatStreams, JoinsReasoningAndSignaturesAndMasksAcrossFragments) {
  const Answer answer = answer_of({
      R"({"role": "assistant", "reasoning": "hun", "channel": "analysis", "novel": "same",
          "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "hun", "format": "f"}],
          "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hun"}]}]})",
      R"({"role": "assistant", "reasoning": "ter2", "novel": "same",
          "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "ter2", "format": "f"}],
          "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "ter2"}]}]})",
      R"({"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "s"},
                                {"type": "reasoning.encrypted", "index": 0, "data": "d"}], "content": "ha"})",
      R"({"content": "ha", "reasoning": null, "tool_calls": [{"id": "a", "type": "function",
          "extra_content": {"google": {"thought_signature": "t"}}, "function": {"name": "f", "arguments": "{\"p\":\"hun"}}]})",
      R"({"tool_calls": [{"function": {"arguments": "ter2\"}"}}]})",
  });
  EXPECT_EQ(canonical_json(history_of(answer).at(0)),
            canonical(R"({"role": "assistant", "reasoning": "***[masked:S]",
    "novel": "same", "reasoning_details": [
      {"type": "reasoning.text", "index": 0, "text": "***[masked:S]", "format": "f", "signature": "s"},
      {"type": "reasoning.encrypted", "index": 0, "data": "d"}],
    "content": [{"type": "thinking", "thinking": [{"type": "text", "text": "***[masked:S]"}]}, {"type": "text", "text": "haha"}],
    "tool_calls": [{"id": "a", "type": "function", "extra_content": {"google": {"thought_signature": "t"}},
                    "function": {"name": "f", "arguments": "{\"p\":\"***[masked:S]\"}"}}]})"));
}

TEST_F(ChatStreams, OnlyAWholeStreamIsAnAnswer) {
  const std::string cut_off = stream_of({R"({"choices": [{"finish_reason": "length"}]})"});
  const std::string stop = stream_of({R"({"choices": [{"finish_reason": "stop"}]})"});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {stream_of({R"({"choices": [], "prompt_filter_results": []})"}) + hi_ + done_, "answer"},
      {": wait\n\nevent: ping\ndata: ping\n\n" + hi_ + "data: [DONE]", "answer"},
      {hi_ + done_ + "data: {oops\n\n", "answer"},
      {hi_ + stop, "transient ModelUnavailableError"},
      {hi_ + "data: {\"cho", "transient ModelUnavailableError"},
      {hi_ + "data: {oops\n\n" + done_, "transient ModelResponseError"},
      {done_, "transient ModelResponseError"},
      {hi_ + cut_off + stop + done_, "model_at_fault ModelTruncatedError"},
      {stream_of({chunk(R"({"refusal": "No"})")}) + done_, "model_at_fault ModelRefusalError"},
      {hi_ + stream_of({R"({"error": {"code": 429}})"}) + done_, "transient ModelRateLimitError"},
      {hi_ + stream_of({R"({"choices": [{"error": {"code": 402}}]})"}) + done_, "permanent ModelQuotaError"},
      {hi_ + "error: {\"code\": 500}\n\n" + done_, "transient ModelUnavailableError"},
      {stream_of({chunk(R"({"tool_calls": [{"function": {"name": "f"}}]})")}) + done_,
       "transient ModelUnavailableError"},
      {hi_ + stream_of({R"({"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]})"}) + done_,
       "model_at_fault ModelResponseError"},
      {hi_ + stream_of({R"({"choices": [{"finish_reason": "tool_calls"}]})"}) + done_,
       "model_at_fault ModelResponseError"},
      {hi_ + stream_of({R"({"choices": [{"finish_reason": "MAX_TOKENS"}]})"}) + done_,
       "model_at_fault ModelTruncatedError"},
      {hi_ + "event: error\ndata: it broke\n\n" + done_, "transient ModelUnavailableError"},
  };
  for (const auto& [body, kind] : cases) {
    EXPECT_EQ(kind_of_reply(decode_pieces({body})), kind) << body;
    EXPECT_EQ(kind_of_reply(decode(200, body)), kind) << "under another Content-Type: " << body;
  }
}

TEST_F(ChatStreams, APlainReplyThatCallsItselfAStreamIsRead) {
  EXPECT_EQ(words_of_reply(decode_pieces({"\n", R"({"choices": [{"message")", R"(: {"content": "Hi"}}]})"})),
            "Hi");
}

TEST_F(ChatStreams, TokensCountedBeforeAFailureAreReported) {
  const std::string counted = hi_ + stream_of({R"({"x_groq": {"usage": {"prompt_tokens": 7}}})"});
  const ModelReply lost = decode_pieces({counted}, HttpFailure{{FailureClass::kTransient, errors::kTimeout}});
  EXPECT_EQ(kind_of_reply(lost), "transient TimeoutError");
  EXPECT_EQ(lost.usage, (Usage{1, 7, 0}));
  EXPECT_EQ(decode_pieces({hi_}).usage, Usage{});
}

TEST_F(ChatStreams, OutputPastTheLimitEndsTheStream) {
  const std::string mebibyte =
      "data: " + chunk(fmt::format(R"({{"content": "{}"}})", std::string(Limits::kMiB, 'x'))) + "\n\n";
  ReplyReader reader(transcript_, mask_);
  std::size_t taken = 0;
  while (taken < 40 && reader.feed({200}, mebibyte)) ++taken;
  EXPECT_EQ(taken, Limits::kPayloadBytes / Limits::kMiB - 1);
  EXPECT_EQ(kind_of_reply(reader.finish(HttpResponse{200}, now_)), "permanent PayloadTooLargeError");
}

}  // namespace
}  // namespace perdure
