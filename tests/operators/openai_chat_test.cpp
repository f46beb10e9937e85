#include "operators/models/openai_chat.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "engine/calls/render.hpp"
#include "tests/operators/conversation.hpp"
#include "tests/support/values.hpp"

namespace perdure {
namespace {

class OpenAiChat : public testing::Test {
 protected:
  Json request() const { return json_of(encode_chat_request(transcript_)); }

  ModelReply decode(int status, std::string body, std::string headers = "") const {
    request();
    return decode_chat_response(transcript_, {status, std::move(headers), std::move(body)}, mask_,
                                Timestamp(std::chrono::sys_days(std::chrono::year(2026) / 1 / 1)));
  }
  ModelReply decode_message(std::string_view message, std::string_view reason = "stop") const {
    return decode(200, fmt::format(R"({{"choices": [{{"finish_reason": "{}", "message": {}}}],
                                        "usage": {{"prompt_tokens": 7, "completion_tokens": 3}}}})",
                                   reason, message));
  }
  Answer answer_to(std::string_view message) const {
    return std::get<Answer>(decode_message(message).outcome);
  }

  // The message as the next request returns it.
  Json sent_back(const Answer& answer) {
    add_turn(transcript_, answer);
    const JsonArray messages = request().at("messages").as_array();
    return messages.at(messages.size() - 1 - answer.calls.size());
  }

  void check_recording(const Json& recording) {
    const Json& expect = recording.at("expect");
    const std::string_view kind = json_text(expect, "kind");
    const ModelReply reply =
        decode(recording.at("status").to_number<int>(), json_to_text(recording.at("body")));
    EXPECT_EQ(expect.at("input_tokens"), reply.usage.input_tokens);
    EXPECT_EQ(expect.at("output_tokens"), reply.usage.output_tokens);
    if (kind == "truncated") {
      EXPECT_EQ(kind_of_reply(reply), "model_at_fault ModelTruncatedError");
    } else if (kind == "error") {
      const bool wrong_place = recording.at("provider") == "echo-server";
      EXPECT_NE(kind_of_reply(reply), "answer");
      EXPECT_TRUE(
          contains(words_of_reply(reply), wrong_place ? "base_url" : json_text(expect, "error_message")));
    } else {
      ASSERT_EQ(kind_of_reply(reply), "answer");
      const auto& answer = std::get<Answer>(reply.outcome);
      JsonArray calls;
      for (const auto& call : answer.calls) {
        calls.emplace_back(JsonObject{{"name", call.name}, {"arguments", json_of(call.arguments)}});
      }
      EXPECT_EQ(answer.text, json_text(expect, "text"));
      EXPECT_EQ(canonical_json(calls), canonical_json(expect.at("tool_calls")));
      EXPECT_EQ(json_text(sent_back(answer), "reasoning"),
                json_text(recording.at("body").at("choices").at(0).at("message"), "reasoning"));
    }
  }

  ModelDef model_;
  Transcript transcript_{.model = &model_, .model_name = "m", .prompt = "Hi"};
  SecretMask mask_{{.secrets = {"S"}}, {{"S", "hunter2"}}};
};

TEST_F(OpenAiChat, SendsOpenAisKeyOnlyToOpenAi) {
  const auto endpoint = [&] { return to_json(show(Target(chat_endpoint(transcript_)))); };
  EXPECT_EQ(chat_url(show(chat_endpoint(transcript_).url)), "https://api.openai.com/v1/chat/completions");
  EXPECT_TRUE(contains(endpoint(), "Bearer {{ secrets.OPENAI_API_KEY }}"));
  transcript_.base_url = Pieces{{PieceKind::kText, "http://127.0.0.1/v1"}};
  EXPECT_FALSE(contains(endpoint(), "Authorization"));
  model_.api_key_env = "MINE";
  EXPECT_TRUE(contains(endpoint(), "Bearer {{ secrets.MINE }}"));
  transcript_.headers = {{"authorization", {{PieceKind::kText, "Basic x"}}}};
  EXPECT_FALSE(contains(endpoint(), "Bearer"));
  EXPECT_EQ(chat_url("http://h/v1/?api-version=1"), "http://h/v1/chat/completions?api-version=1");
  EXPECT_EQ(chat_url("http://"), "http://");
}

TEST_F(OpenAiChat, EncodesAConversationAndEachTurnOnce) {
  transcript_.instructions = "Be brief.";
  transcript_.settings = {{"temperature", 0.1}};
  transcript_.tools = {{"look", "Looks.", json_of(R"({"type": "object"})")}};
  add_turn(transcript_, {.calls = {{"c1", "look", R"({"a": 1})"}}}, "\"as is\"\n");
  request();
  transcript_.turns[0] = {};  // Reading it again would crash.
  add_turn(transcript_, {.text = "Oops", .calls = {{"c2", "a.b", "{\"a\": "}, {"c3", "look", "[]"}}});
  EXPECT_EQ(to_json(request()), to_json(json_of(R"({"model": "m", "temperature": 0.1,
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
  EXPECT_TRUE(answer.echo.is_null());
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
  EXPECT_FALSE(contains(to_json(answer.echo), "Wait"));
  EXPECT_EQ(canonical_json(sent_back(answer)), canonical_json(json_of(message)));
  EXPECT_TRUE(
      answer_to(R"({"content": "x", "refusal": "", "annotations": [], "reasoning": null, "tool_calls": null,
    "function_call": {"name": "", "arguments": ""}, "audio": {"id": "", "expires_at": 0}})")
          .echo.is_null());
}

TEST_F(OpenAiChat, MasksEveryStringOfAnAnswer) {
  const Answer answer =
      answer_to(R"({"content": [{"type": "text", "text": "hun"}, {"type": "text", "text": "ter2"}],
    "reasoning": "\u0068unter2", "tool_calls": [{"id": "hunter2", "x": "hunter2",
    "function": {"name": "hunter2", "arguments": "{\"p\": \"\\u0068unter2\"}"}}]})");
  EXPECT_EQ(answer.text + answer.calls[0].id + answer.calls[0].name, "*********");
  EXPECT_EQ(answer.calls[0].arguments, R"({"p":"***"})");
  EXPECT_EQ(canonical_json(answer.echo), R"({"calls":[{"x":"***"}],"fields":{"reasoning":"***"}})");
  const std::string padding(996, '.');
  EXPECT_EQ(words_of_reply(decode(500, padding + "hunter2")), "status 500: " + padding + "***");
}

TEST_F(OpenAiChat, UnusableAnswersArePaidForAndCallNothing) {
  const auto with_calls = [](std::size_t count) {
    return to_json(JsonObject{{"tool_calls", JsonArray(count, json_of(R"({"function": {"name": "f"}})"))}});
  };
  const std::vector<std::array<std::string, 3>> cases = {
      {with_calls(1), "length", "model_at_fault ModelTruncatedError"},
      {with_calls(1), "model_length", "model_at_fault ModelTruncatedError"},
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
      {"{\"content\": \"\xFF\"}", "stop", "answer"},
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

TEST_F(OpenAiChat, ReadsRecordedResponses) {
  const char* folder = std::getenv("PERDURE_WIRE_DIR");
  if (folder == nullptr) GTEST_SKIP() << "PERDURE_WIRE_DIR is not set";
  int checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (!file.path().filename().string().starts_with("chat-")) continue;
    SCOPED_TRACE(file.path());
    std::ostringstream text;
    text << std::ifstream(file.path()).rdbuf();
    const Json recording = json_of(text.str());
    if (json_text(recording, "content_type").starts_with("text/event-stream")) continue;
    check_recording(recording);
    ++checked;
  }
  EXPECT_GT(checked, 0);
  RecordProperty("recordings", checked);
}

}  // namespace
}  // namespace perdure
