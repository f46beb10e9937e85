#include <fmt/core.h>

#include <set>

#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class OpenAiChat : public CodecFixture {
 protected:
  ModelReply decode_message(std::string_view message, std::string_view reason = "stop") const {
    return decode(200, fmt::format(R"({{"choices": [{{"finish_reason": "{}", "message": {}}}],
                                        "usage": {{"prompt_tokens": 7, "completion_tokens": 3}}}})",
                                   reason, message));
  }
  Answer answer_to(std::string_view message) const {
    return std::get<Answer>(decode_message(message).outcome);
  }

  // The message as the next request returns it.
  Json sent_back(const Answer& answer) { return history_of(answer).at(0); }
};

TEST_F(OpenAiChat, EncodesAConversationAndEachTurnOnce) {
  transcript_.instructions = "Be brief.";
  transcript_.settings = {{"temperature", 0.1}, {"prompt_cache_key", "mine"}};
  transcript_.tools = {{"look", "Looks.", json_of(R"({"type": "object"})")}};
  add_turn(transcript_, {.calls = {{"c1", "look", R"({"a": 1})"}}}, "\"as is\"\n");
  request();
  transcript_.turns[0] = {};  // Reading it again would crash.
  add_turn(transcript_, {.text = "Oops", .calls = {{"c2", "a.b", "{\"a\": "}, {"c3", "look", "[]"}}});
  EXPECT_EQ(to_json(request()),
            to_json(json_of(R"({"model": "m", "temperature": 0.1, "prompt_cache_key": "mine",
    "tools": [{"type": "function",
               "function": {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}}],
    "messages": [
      {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"},
      {"role": "assistant", "content": null, "tool_calls": [
        {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{\"a\": 1}"}}]},
      {"role": "tool", "tool_call_id": "c1", "content": "\"as is\"\n"},
      {"role": "assistant", "content": "Oops", "tool_calls": [
        {"id": "c2", "type": "function", "function": {"name": "a_b", "arguments": "{}"}},
        {"id": "c3", "type": "function", "function": {"name": "look", "arguments": "{}"}}]},
      {"role": "tool", "tool_call_id": "c2", "content": "ok"},
      {"role": "tool", "tool_call_id": "c3", "content": "ok"}]})")));
}

TEST_F(OpenAiChat, LeavesOutWhatIsEmpty) {
  transcript_.settings = {{"prompt_cache_key", nullptr}};
  EXPECT_EQ(to_json(request()), R"({"model":"m","messages":[{"role":"user","content":"Hi"}]})");
}

TEST_F(OpenAiChat, RepairsIdsAndArguments) {
  add_turn(transcript_, {.calls = {{"old", "f", "{}"}}});
  const std::string message = R"({"tool_calls": [
    {"id": "a", "function": {"name": "f", "arguments": {"x": 19.99}}},
    {"id": "a", "function": {"name": "f"}}, {"id": "", "function": {"name": "f", "arguments": " "}},
    {"id": "null", "function": {"name": "f", "arguments": null}},
    {"id": "old", "function": {"name": "f", "arguments": "{oops"}}, {"function": {"name": "f"}}]})";
  std::set<std::string> ids;
  std::string arguments;
  const Answer answer = answer_to(message);
  for (const auto& call : answer.calls) {
    EXPECT_TRUE(call.id == "a" || call.id.size() == 9) << call.id;
    ids.insert(call.id);
    arguments += call.arguments;
  }
  EXPECT_EQ(ids.size(), 6U);
  EXPECT_EQ(arguments, R"({"x":19.99}{}{}{}{oops{})");
  EXPECT_EQ(answer_to(message).calls[5].id, answer.calls[5].id);
  EXPECT_TRUE(answer.provider_state.is_null());
}

TEST_F(OpenAiChat, EchoesWhatTheProviderNeedsBack) {
  const char* message =
      R"({"role": "assistant", "reasoning_content": "", "reasoning_details": [{"signature": "s"}],
    "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Wait"}], "novel": 0,
    "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}},
                   {"id": "b", "type": "function", "function": {"name": "f", "arguments": "{}"},
                    "extra_content": {"google": {"thought_signature": "t"}}}]})";
  const Answer answer = answer_to(message);
  EXPECT_EQ(answer.text, "Wait");
  EXPECT_FALSE(contains(to_json(answer.provider_state), "Wait"));
  EXPECT_EQ(canonical_json(sent_back(answer)), canonical_json(json_of(message)));
  EXPECT_TRUE(
      answer_to(R"({"content": "x", "refusal": "", "annotations": [], "reasoning": null, "tool_calls": null,
    "function_call": {"name": "", "arguments": ""}, "audio": {"id": "", "expires_at": 0}})")
          .provider_state.is_null());
}

TEST_F(OpenAiChat, MasksEveryStringOfAnAnswer) {
  const Answer answer =
      answer_to(R"({"content": [{"type": "text", "text": "hun"}, {"type": "text", "text": "ter2"}],
    "reasoning": "\u0068unter2", "tool_calls": [{"id": "hunter2", "x": "hunter2",
    "function": {"name": "hunter2", "arguments": "{\"p\": \"\\u0068unter2\"}"}}]})");
  EXPECT_EQ(answer.text + answer.calls[0].id + answer.calls[0].name,
            "***[masked:S]***[masked:S]***[masked:S]");
  EXPECT_EQ(answer.calls[0].arguments, R"({"p":"***[masked:S]"})");
  EXPECT_EQ(canonical_json(answer.provider_state),
            R"({"calls":[{"x":"***[masked:S]"}],"fields":{"reasoning":"***[masked:S]"}})");
  const std::string padding(996, '.');
  EXPECT_EQ(words_of_reply(decode(500, padding + "hunter2")), "status 500: " + padding + "***[...");
}

TEST_F(OpenAiChat, UnusableAnswersArePaidForAndCallNothing) {
  const auto with_calls = [](std::size_t count) {
    return to_json(JsonObject{{"tool_calls", JsonArray(count, json_of(R"({"function": {"name": "f"}})"))}});
  };
  const std::vector<std::array<std::string, 3>> cases = {
      {with_calls(1), "length", "model_at_fault ModelTruncatedError"},
      {with_calls(1), "model_length", "model_at_fault ModelContextError"},
      {"null", "content_filter", "model_at_fault ModelRefusalError"},
      {R"({"refusal": "No."})", "stop", "model_at_fault ModelRefusalError"},
      {with_calls(Limits::kCallsPerAnswer), "", "answer"},
      {with_calls(Limits::kCallsPerAnswer + 1), "tool_calls", "model_at_fault ModelResponseError"},
      {with_calls(0), "tool_calls", "model_at_fault ModelResponseError"},
      {R"({"tool_calls": [7]})", "stop", "model_at_fault ModelResponseError"},
      {R"({"tool_calls": "f"})", "stop", "model_at_fault ModelResponseError"},
      {with_calls(1), "error", "transient ModelUnavailableError"},
      {"{}", "insufficient_system_resource", "transient ModelUnavailableError"},
      {R"({}, "error": {"code": 429})", "error", "transient ModelRateLimitError"},
      {"{\"content\": \"\xFF\"}", "stop", "model_at_fault ModelResponseError"},
      {"{\"content\": \"Hi\", \"reasoning\": \"\xFF\"}", "stop", "answer"},
  };
  for (const auto& [message, reason, kind] : cases) {
    const ModelReply reply = decode_message(message, reason);
    EXPECT_EQ(kind_of_reply(reply), kind) << message.substr(0, 80);
    EXPECT_EQ(reply.usage, (Usage{1, 7, 3}));
  }
}

TEST_F(OpenAiChat, ClassifiesErrors) {
  struct Case {
    int status;
    std::string body;
    std::string kind;
    std::string words;
    std::string headers;
  };
  const std::vector<Case> cases = {
      {401, R"({"error": {"message": "Bad key"}})", "permanent ModelAuthentication", "status 401: Bad key"},
      {400, R"([{"error": {"code": 400, "message": "Gemini"}}])", "permanent ModelRequest", "400: Gemini"},
      {422, R"({"object": "error", "message": "Flat"})", "permanent ModelRequest", "422: Flat"},
      {404, R"({"error": "no model"})", "permanent ModelRequest",
       "no model (check the model's name and base_url"},
      {308, "", "permanent ModelRequest", "base_url"},
      {400, R"({"error": {"code": "tool_use_failed"}})", "model_at_fault ModelResponse", "",
       "x-should-retry: false"},
      {400, R"({"error": {"code": "content_filter"}})", "permanent ModelRefusal"},
      {429, R"({"error": {"code": "rate_limit_exceeded"}})", "transient ModelRateLimit"},
      {429, R"({"error": {"type": "insufficient_quota", "code": null}})", "permanent ModelQuota"},
      {429, R"({"error": {"details": {"error_code": "enforced_spend_limit_reached"}}})",
       "permanent ModelQuota"},
      {429, R"([{"error": {"details": [{"quotaId": "RequestsPerDay"}]}}])", "permanent ModelQuota"},
      {402, "", "permanent ModelQuota"},
      {402, "", "transient ModelRateLimit", "", "Retry-After: 1"},
      {408, "", "transient ModelUnavailable"},
      {409, "", "transient ModelUnavailable"},
      {529, "<html>", "transient ModelUnavailable", "<html>"},
      {500, "", "permanent ModelUnavailable", "", "X-Should-Retry: false"},
      {400, "", "transient ModelRequest", "", "x-should-retry: true"},
      {200, R"({"error": {"code": "401"}})", "permanent ModelAuthentication"},
      {200, R"({"error": {"type": "invalid_request_error"}})", "permanent ModelRequest"},
      {200, R"({"error": {"message": "A", "metadata": {"raw": "B"}}})", "transient ModelUnavailable", "A: B"},
      {200, "<html>", "permanent ModelResponse", "base_url"},
      {200, R"({"hello": 1})", "permanent ModelResponse", "base_url"},
      {200, R"({"choices": [{"text": "x"}]})", "permanent ModelResponse", "base_url"},
      {200, R"({"choices": [{"mess)", "transient ModelResponse", "not valid JSON"},
      {200, R"({"choices": []})", "transient ModelResponse", "no choices"},
  };
  for (const Case& c : cases) {
    const ModelReply reply = decode(c.status, c.body, c.headers);
    EXPECT_EQ(kind_of_reply(reply), c.kind + "Error") << c.status << c.body;
    EXPECT_TRUE(contains(words_of_reply(reply), c.words));
  }
}

TEST_F(OpenAiChat, ReadsTheWaitThatIsAskedFor) {
  const std::vector<std::pair<std::string, int>> cases = {
      {"Retry-After: 3\r\nretry-after-ms: 250\r\n", 250},
      {"Retry-After: 1.5\r\n", 1500},
      {"Retry-After: Thu, 01 Jan 2026 00:00:30 GMT\r\n", 30'000},
      {"Retry-After: Wed, 31 Dec 2025 00:00:00 GMT\r\n", 0},
      {"Retry-After: 1e300\r\n", 86'400'000},
      {"Retry-After: -4\r\n", 0},
      {"Retry-After: nan\r\n", 0},
      {"", 0},
  };
  for (const auto& [headers, millis] : cases) {
    EXPECT_EQ(std::get<Failure>(decode(429, "", headers).outcome).retry_after,
              std::chrono::milliseconds(millis))
        << headers;
  }
}

TEST_F(OpenAiChat, ReadsGeminisWaitAndOtherProvidersCounts) {
  const ModelReply limited = decode(429, R"([{"error": {"details": [{}, {"retryDelay": "37.5s"}]}}])");
  EXPECT_EQ(std::get<Failure>(limited.outcome).retry_after, std::chrono::milliseconds(37'500));
  const ModelReply counted = decode(200, R"({"choices": [{"message": {"content": "x"}}], "usage":
    {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 50, "prompt_cache_hit_tokens": 4}})");
  EXPECT_EQ(counted.usage, (Usage{1, 7, 43, 4}));
}

TEST_F(OpenAiChat, AnotherModelsTurnGoesWithoutItsEchoAndWithPlainIds) {
  const Answer answer{
      .calls = {{"toolu_0123456789", "f", "{}"}},
      .provider_state = json_of(R"({"fields": {"reasoning": "theirs"}, "calls": [{"x": "theirs"}]})")};
  const JsonArray history = history_of(foreign_turn_of(answer));
  const std::string_view id = json_text(history.at(1), "tool_call_id");
  EXPECT_EQ(id.size(), 9U);
  EXPECT_EQ(canonical_json(history[0]), canonical(fmt::format(R"({{"role": "assistant", "content": null,
    "tool_calls": [{{"id": "{}", "type": "function", "function": {{"name": "f", "arguments": "{{}}"}}}}]}})",
                                                              id)));
  EXPECT_EQ(history_of(foreign_turn_of({.text = "So far", .paused = true})).at(1).at("content"), "Continue.");
}

TEST_F(OpenAiChat, GeminiAndDeepSeekGetAStandInForLostReasoning) {
  const Answer answer{.calls = {{"a", "f", "{}"}},
                      .provider_state = json_of(R"({"fields": {"reasoning": "r"}})")};
  transcript_.model_name = "gemini-3-flash-preview";
  EXPECT_TRUE(
      contains(to_json(history_of(foreign_turn_of(answer))),
               R"("extra_content":{"google":{"thought_signature":"skip_thought_signature_validator"}})"));
  EXPECT_FALSE(contains(to_json(history_of(answer)), "extra_content"));
  transcript_.model_name = "deepseek-v4-flash";
  EXPECT_EQ(history_of(foreign_turn_of(answer)).at(0).at("reasoning_content"), "");
}

TEST_F(OpenAiChat, AnEmptyAnswerIsCorrectedWithoutAnEmptyMessage) {
  EXPECT_EQ(to_json(history_of(corrected_turn_of({}))),
            R"j([{"role":"assistant","content":"(no answer)"},{"role":"user","content":"Again."}])j");
}

}  // namespace
}  // namespace perdure
