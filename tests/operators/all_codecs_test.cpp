#include "engine/calls/render.hpp"
#include "operators/models/endpoint.hpp"
#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class AllCodecs : public CodecFixture {
 protected:
  static constexpr std::array kApis{ModelApi::kOpenAiChat, ModelApi::kOpenAiResponses, ModelApi::kAnthropic};

  void start_again(ModelApi api) {
    model_.api = api;
    transcript_.turns.clear();
    transcript_.encoded.reset();
  }
  void serve_at(const std::string& url) {
    model_.base_url = Template::literal(url);
    transcript_.base_url = Pieces{{PieceKind::kText, url}};
  }
  std::string endpoint() const { return to_json(show(Target(model_endpoint(transcript_)))); }

  // Calls `use` with each value of the tree replaced in turn by values of other kinds.
  static void damage(Json& value, const std::function<void()>& use) {
    const Json original = value;
    for (const char* other : {"null", "-1", "\"x\"", "[null]", "{}"}) {
      value = json_of(other);
      use();
    }
    value = original;
    if (JsonArray* list = value.if_array()) {
      for (Json& element : *list) damage(element, use);
    } else if (JsonObject* map = value.if_object()) {
      for (auto& member : *map) damage(member.value(), use);
    }
  }
};

TEST_F(AllCodecs, AProvidersKeyGoesOnlyToThatProviderUnlessItIsNamed) {
  EXPECT_TRUE(contains(endpoint(), "Bearer {{ secrets.OPENAI_API_KEY }}"));
  model_.api = ModelApi::kAnthropic;
  EXPECT_TRUE(contains(endpoint(), "Bearer {{ secrets.ANTHROPIC_API_KEY }}"));
  serve_at("http://127.0.0.1/v1");
  for (const ModelApi api : kApis) {
    model_.api = api;
    model_.api_key_env = "";
    transcript_.headers = {};
    EXPECT_FALSE(contains(endpoint(), "secrets"));
    model_.api_key_env = "MINE";
    EXPECT_TRUE(contains(endpoint(), "{{ secrets.MINE }}"));
    transcript_.headers = {
        {api == ModelApi::kAnthropic ? "X-Api-Key" : "authorization", {{PieceKind::kText, "x"}}}};
    EXPECT_FALSE(contains(endpoint(), "secrets"));
  }
  EXPECT_TRUE(contains(endpoint(), "2026-10-21"));
  transcript_.headers = {{"Anthropic-Version", {{PieceKind::kText, "2023-06-01"}}}};
  EXPECT_FALSE(contains(endpoint(), "2026-10-21"));
}

TEST_F(AllCodecs, AnthropicsKeyGoesInOneHeader) {
  model_.api = ModelApi::kAnthropic;
  model_.api_key_env = "MINE";
  EXPECT_FALSE(contains(endpoint(), "x-api-key"));
  serve_at("https://mine.services.ai.azure.com/anthropic");
  EXPECT_TRUE(contains(endpoint(), R"("x-api-key":"{{ secrets.MINE }}")"));
  EXPECT_FALSE(contains(endpoint(), "Bearer"));
}

TEST_F(AllCodecs, OnlyAServerThatTakesACacheKeyGetsOne) {
  const auto key_for = [this](const char* name, const char* url, const char* prompt = "Hi") {
    transcript_.encoded.reset();
    transcript_.model_name = name;
    transcript_.prompt = prompt;
    serve_at(url);
    return std::string(json_text(request(), "prompt_cache_key"));
  };
  for (const ModelApi api : {ModelApi::kOpenAiChat, ModelApi::kOpenAiResponses}) {
    model_.api = api;
    EXPECT_EQ(key_for("o3", "https://eu.api.openai.com/v1").size(), 32U);
    EXPECT_EQ(key_for("gpt-5.5", "http://proxy/v1", "Bye"), key_for("gpt-5.5", "https://api.openai.com/v1"));
    EXPECT_EQ(key_for("gpt-5.5", "https://mine.openai.azure.com/openai/v1"), "");
    EXPECT_EQ(key_for("gpt-oss-120b", "https://api.cerebras.ai/v1"), "");
    EXPECT_EQ(key_for("gemini-3-flash", "https://generativelanguage.googleapis.com/v1beta/openai"), "");
  }
}

TEST_F(AllCodecs, AFullWindowIsToldFromOtherRefusals) {
  const auto said = [](std::string_view message) {
    return to_json(JsonObject{{"error", JsonObject{{"message", message}}}});
  };
  const std::vector<std::pair<int, std::string>> full{
      {400, R"({"error": {"code": "context_length_exceeded", "message": "Too long."}})"},
      {400, R"({"error": {"code": 400, "type": "exceed_context_size_error", "message": "No room."}})"},
      {400, said("prompt is too long: 210000 tokens > 200000 maximum")},
      {400, said("input length and `max_tokens` exceed context limit: 190000 + 16384 > 200000")},
      {400, said("This model's maximum context length is 65536 tokens.")},
      {400, "[" + said("The input token count (9) exceeds the maximum number of tokens allowed (8).") + "]"},
      {400, R"({"message": "Input is too long for requested model."})"},
      {413, "<html>Request Entity Too Large</html>"}};
  for (const auto& [status, body] : full)
    EXPECT_EQ(kind_of_reply(decode(status, body)), "permanent ModelContextError") << body;
  EXPECT_EQ(kind_of_reply(decode(400, said("temperature is too large"))), "permanent ModelRequestError");
  EXPECT_EQ(kind_of_reply(decode(503, said("no host has that context size"))),
            "transient ModelUnavailableError");
}

TEST_F(AllCodecs, ARequestForASummaryHasNoSettingThatDemandsACallOrAFormat) {
  model_.api = ModelApi::kAnthropic;
  transcript_.asks_for_summary = true;
  transcript_.settings =
      json_of(R"({"tool_choice": {"type": "any"}, "output_config": {"effort": "low", "format": {}}})")
          .as_object();
  EXPECT_EQ(canonical_json(request()),
            canonical(R"({"model": "m", "max_tokens": 16384, "output_config": {"effort": "low"},
                          "messages": [{"role": "user", "content": "Hi"}]})"));
}

TEST_F(AllCodecs, ABaseUrlGetsWhatItLacks) {
  const auto usual = [this](ModelApi api) {
    model_.api = api;
    return model_url(transcript_, show(model_endpoint(transcript_).url));
  };
  EXPECT_EQ(usual(ModelApi::kOpenAiResponses), "https://api.openai.com/v1/responses");
  EXPECT_EQ(usual(ModelApi::kOpenAiChat), "https://api.openai.com/v1/chat/completions");
  for (const char* url : {"http://h/v1/?api-version=1", "http://h/v1/chat/completions?api-version=1"})
    EXPECT_EQ(model_url(transcript_, url), "http://h/v1/chat/completions?api-version=1");
  EXPECT_EQ(model_url(transcript_, "http://"), "http://");
  EXPECT_EQ(usual(ModelApi::kAnthropic), "https://api.anthropic.com/v1/messages");
  for (const char* url : {"http://h/a", "http://h/a/v1/", "http://h/a/v1/messages"})
    EXPECT_EQ(model_url(transcript_, url), "http://h/a/v1/messages");
  EXPECT_EQ(model_url(transcript_, "http://v1"), "http://v1/v1/messages");
}

TEST_F(AllCodecs, SettingsReplaceOrRemoveDefaults) {
  model_.stream = true;
  EXPECT_EQ(request().at("stream_options").at("include_usage"), true);
  serve_at("https://api.mistral.ai/v1");
  start_again(ModelApi::kOpenAiChat);
  EXPECT_EQ(json_member(request(), "stream_options"), nullptr);
  transcript_.settings = {{"max_tokens", 5}};
  start_again(ModelApi::kAnthropic);
  EXPECT_EQ(request().at("max_tokens"), 5);
  transcript_.settings = {{"store", true}, {"include", nullptr}, {"user", nullptr}};
  start_again(ModelApi::kOpenAiResponses);
  EXPECT_EQ(canonical_json(request()),
            canonical(R"({"model": "m", "store": true, "user": null, "stream": true,
                                                     "input": [{"role": "user", "content": "Hi"}]})"));
}

TEST_F(AllCodecs, AnOutputSchemaGoesInTheApisFieldOnlyWhenAskedFor) {
  const Json schema =
      json_of(R"({"type": "object", "properties": {"a": {"type": "null"}}, "required": ["a"]})");
  transcript_.output_schema = &schema;
  for (const ModelApi api : kApis) {
    for (const bool native : {false, true}) {
      model_.structured_output = native;
      start_again(api);
      EXPECT_TRUE(contains(to_json(request()), "fits this JSON Schema"));
      EXPECT_EQ(static_cast<bool>(contains(to_json(request()), R"("schema":{"type":"object",)")), native);
      EXPECT_EQ(static_cast<bool>(contains(to_json(request()), R"("strict":true)")),
                native && api != ModelApi::kAnthropic);
    }
  }
}

TEST_F(AllCodecs, EachTurnIsEncodedOnce) {
  for (const ModelApi api : kApis) {
    start_again(api);
    history_of(Answer{.text = "First"});
    transcript_.turns[0] = {};  // Reading it again would crash.
    history_of(Answer{.text = "Second"});
    EXPECT_TRUE(contains(to_json(request()), "First"));
  }
}

TEST_F(AllCodecs, AnEchoOfAnyShapeLeavesTheTextAndTheCalls) {
  Answer answer{.text = "Wait", .calls = {{"c", "look", "{}"}}, .provider_state = json_of(R"({
    "fields": {"role": "user"}, "parts": [{"type": "x"}], "calls": [{"function": 1}],
    "blocks": [{"type": "text", "text": 4}, {"type": "tool_use"}],
    "items": [{"type": "message", "content": [{"type": "output_text", "text": 4}]}, {"type": "function_call"}]})")};
  for (const ModelApi api : kApis) {
    damage(answer.provider_state, [&] {
      start_again(api);
      const std::string history = to_json(history_of(answer));
      EXPECT_TRUE(contains(history, "\"Wait\""));
      EXPECT_TRUE(contains(history, R"("name":"look")"));
    });
  }
}

TEST_F(AllCodecs, AReplyOfAnyShapeIsAFailureOrCanBeSentBack) {
  const std::array<const char*, 3> streams = {
      R"([{"choices": [{"delta": {"content": "a", "r": [{"type": "text"}], "tool_calls": [{"index": 0, "id": "c",
          "function": {"name": "f", "arguments": "{"}}]}}]}, {"usage": {"total_tokens": 1}, "choices": [{"delta":
          {"content": [{"type": "text"}], "r": [{"type": "text"}], "tool_calls": [{"index": 0, "function": {"arguments": "}"}}]}}]}])",
      R"([{"type": "response.output_item.done", "output_index": 1, "item": {"type": "function_call", "name": "f"}},
          {"type": "response.completed", "response": {"usage": {}, "output": [{"type": "message",
           "content": [{"type": "output_text", "text": "a"}]}, {"type": "function_call", "name": "f"}]}}])",
      R"([{"type": "message_start", "message": {"content": [{"type": "text", "text": "a"}], "usage": {}}},
          {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": "f"}},
          {"type": "content_block_delta", "index": 0, "delta": {"partial_json": "{}", "citation": 1, "name": "g"}},
          {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {}}, {"type": "message_stop"}])"};
  for (std::size_t i = 0; i < kApis.size(); ++i) {
    Json events = json_of(streams.at(i));
    int answers = 0;
    const auto read = [&] {
      start_again(kApis.at(i));
      std::string body;
      for (const Json& event : events.get_array())
        body.append("data: ").append(to_json(event)).append("\n\n");
      const ModelReply reply = decode_pieces({body, "data: [DONE]\n\n"});
      const auto* answer = std::get_if<Answer>(&reply.outcome);
      answers += answer != nullptr ? 1 : 0;
      EXPECT_FALSE(answer != nullptr ? history_of(corrected_turn_of(*answer)).empty()
                                     : words_of_reply(reply).empty());
    };
    for (Json& event : events.get_array()) damage(event, read);
    EXPECT_GT(answers, 0);
  }
}

}  // namespace
}  // namespace perdure
