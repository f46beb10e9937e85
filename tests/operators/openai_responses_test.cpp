#include <fmt/core.h>

#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class OpenAiResponses : public CodecFixture {
 protected:
  OpenAiResponses() : CodecFixture(ModelApi::kOpenAiResponses) {}

  static std::string response(std::string_view members) {
    return fmt::format(R"({{"usage": {{"input_tokens": 7, "output_tokens": 3}}, "error": null, {}}})",
                       members);
  }
  Answer answer_of(std::string_view output) const {
    return answer_in(decode(200, response(fmt::format(R"("status": "completed", "output": {})", output))));
  }
};

TEST_F(OpenAiResponses, ItemsGoBackInOrderAndAreStoredOnce) {
  const std::string items = R"({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "e"},
    {"type": "message", "id": "m", "phase": "commentary", "content": [{"type": "output_text", "text": "Wait"},
      {"type": "output_text", "text": " here", "annotations": [1]}]}, {"type": "novel", "x": null},
    {"type": "function_call", "id": "f", "namespace": "n", "call_id": "c", "name": "look", "arguments": "{\"order\": 1}"})";
  const Answer answer = answer_of("[" + items + "]");
  EXPECT_EQ(answer.text, "Wait here");
  for (const char* once : {"Wait", "order", "look"})
    EXPECT_FALSE(contains(to_json(answer.provider_state), once));
  EXPECT_EQ(
      canonical_json(history_of(answer)),
      canonical("[" + items + R"(, {"type": "function_call_output", "call_id": "c", "output": "ok"}])"));

  const JsonArray foreign = history_of(foreign_turn_of(answer));
  ASSERT_EQ(foreign.size(), 3U);
  EXPECT_EQ(to_json(foreign[0]), R"({"role":"assistant","content":"Wait here"})");
  EXPECT_EQ(json_member(foreign[1], "id"), nullptr);
  EXPECT_EQ(foreign[1].at("call_id"), foreign[2].at("call_id"));
}

TEST_F(OpenAiResponses, ReasoningThatLedToNothingIsNotSentBack) {
  EXPECT_EQ(to_json(history_of(corrected_turn_of(answer_of(R"([{"type": "reasoning", "id": "r"}])")))),
            R"([{"role":"user","content":"Again."}])");
}

TEST_F(OpenAiResponses, OnlyACompletedResponseIsAnAnswerButAllArePaidFor) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("status": "completed")", "answer"},
      {R"("status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"})",
       "model_at_fault ModelTruncatedError"},
      {R"("status": "incomplete", "incomplete_details": {"reason": "content_filter"})",
       "model_at_fault ModelRefusalError"},
      {R"("status": "incomplete", "incomplete_details": {"reason": "steered"})",
       "model_at_fault ModelResponseError"},
      {R"("status": "novel")", "model_at_fault ModelResponseError"},
      {R"("status": "cancelled")", "transient ModelUnavailableError"},
      {R"("status": "failed", "error": {"code": "server_error"})", "transient ModelUnavailableError"},
      {R"("status": "failed", "error": {"code": "rate_limit_exceeded"})", "transient ModelRateLimitError"},
      {R"("status": "failed", "error": {"code": "invalid_prompt"})", "permanent ModelRequestError"},
      {R"("status": "failed", "error": {"code": "bio_policy"})", "permanent ModelRefusalError"},
      {R"("status": "completed", "output": [{"type": "message", "content": [{"type": "refusal"}]}])",
       "model_at_fault ModelRefusalError"},
      {R"("status": "completed", "output": [{"type": "message", "status": "incomplete"}])",
       "model_at_fault ModelTruncatedError"},
      {R"("status": "completed", "output": [{"type": "function_call", "name": "f", "status": "incomplete"}])",
       "model_at_fault ModelTruncatedError"},
  };
  for (const auto& [members, kind] : cases) {
    const std::string body = response(R"("output": [{"type": "function_call", "name": "f"}], )" + members);
    for (const ModelReply& reply :
         {decode(200, body),
          decode_events({R"({"type": "response.completed", "response": )" + body + "}"})}) {
      EXPECT_EQ(kind_of_reply(reply), kind) << members;
      EXPECT_EQ(reply.usage, (Usage{1, 7, 3}));
    }
  }
}

TEST_F(OpenAiResponses, AStreamKeepsItemsAsTheyWereWhenDone) {
  const std::string done = R"({"type": "response.output_item.done", "output_index": 0,
                               "item": {"type": "reasoning", "id": "r", "encrypted_content": "right"}})";
  for (const char* output :
       {"[]", R"([{"type": "reasoning", "id": "r", "encrypted_content": "wrong"}, {"type": "x"}])"}) {
    const std::string last =
        fmt::format(R"({{"type": "response.completed", "response": {{"output": {}}}}})", output);
    EXPECT_EQ(answer_in(decode_events({done, last})).provider_state.at("items").at(0).at("encrypted_content"),
              "right");
  }
  EXPECT_EQ(kind_of_reply(decode_events({done, "[DONE]"})), "transient ModelUnavailableError");
  EXPECT_EQ(kind_of_reply(decode_events({done, R"({"type": "response.failed"})"})),
            "transient ModelUnavailableError");
  EXPECT_EQ(kind_of_reply(decode_events({done, R"({"type": "response.incomplete"})"})),
            "model_at_fault ModelResponseError");
  EXPECT_EQ(kind_of_reply(decode_events({done, R"({"type": "error", "code": "insufficient_quota"})"})),
            "permanent ModelQuotaError");
}

}  // namespace
}  // namespace perdure
