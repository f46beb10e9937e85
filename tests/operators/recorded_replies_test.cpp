#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "operators/models/lenient_json.hpp"
#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

// Real replies, from the folder that PERDURE_WIRE_DIR names.
class RecordedReplies : public CodecFixture {
 protected:
  static std::string whole_of(const ModelReply& reply) {
    std::string text = kind_of_reply(reply) + words_of_reply(reply) + std::to_string(reply.usage.tokens());
    if (const auto* answer = std::get_if<Answer>(&reply.outcome)) {
      for (const RequestedCall& call : answer->calls)
        text.append(call.id).append(call.name).append(call.arguments);
      text += to_json(answer->provider_state);
    }
    return text;
  }

  // Cuts at every byte at once, and then into pieces of sizes that put the cuts at ever other places.
  void check_cuts(std::string_view body, const ModelReply& whole) const {
    for (const std::size_t size : {1U, 7U, 61U, 1021U}) {
      std::vector<std::string_view> pieces;
      for (std::size_t at = 0; at < body.size(); at += size) pieces.push_back(body.substr(at, size));
      EXPECT_EQ(whole_of(decode_pieces(pieces)), whole_of(whole)) << "in pieces of " << size;
    }
  }

  void check_usage(const Json& expect, const Usage& usage) const {
    const std::uint64_t apart =
        model_.api == ModelApi::kAnthropic ? usage.cached_tokens + usage.cache_write_tokens : 0;
    EXPECT_EQ(
        usage,
        (Usage{1, count_or_zero(expect, "input_tokens") + apart, count_or_zero(expect, "output_tokens"),
               count_or_zero(expect, "cache_read_tokens"), count_or_zero(expect, "cache_write_tokens")}));
  }

  void check_echo(const Json& body, const Answer& answer) {
    JsonArray history = history_of(answer);
    if (!body.is_object()) return;
    if (model_.api == ModelApi::kAnthropic) {
      EXPECT_EQ(canonical_json(history.at(0).at("content")), canonical_json(body.at("content")));
    } else if (model_.api == ModelApi::kOpenAiResponses) {
      history.resize(history.size() - answer.calls.size());
      EXPECT_EQ(canonical_json(history), canonical_json(body.at("output")));
    } else {
      const Json& message = body.at("choices").at(0).at("message");
      for (const char* key : {"reasoning", "reasoning_content"})
        EXPECT_EQ(json_text(history.at(0), key), json_text(message, key));
      EXPECT_EQ(list_or_empty(history.at(0), "reasoning_details"),
                list_or_empty(message, "reasoning_details"));
    }
  }

  void check(const Json& recording) {
    const std::string_view api = json_text(recording, "api");
    model_.api = api == "messages" ? ModelApi::kAnthropic : ModelApi::kOpenAiChat;
    if (api == "responses") model_.api = ModelApi::kOpenAiResponses;
    transcript_ = {.model = &model_, .model_name = "m", .prompt = "Hi"};
    const std::string body = json_to_text(recording.at("body"));
    const ModelReply reply = decode(recording.at("status").to_number<int>(), body);
    if (json_text(recording, "content_type").starts_with("text/event-stream")) check_cuts(body, reply);

    const Json& expect = recording.at("expect");
    if (expect.at("kind") == "error") {
      const bool wrong_place = recording.at("provider") == "echo-server";
      EXPECT_NE(kind_of_reply(reply), "answer");
      EXPECT_TRUE(
          contains(words_of_reply(reply), wrong_place ? "base_url" : json_text(expect, "error_message")));
      return;
    }
    check_usage(expect, reply.usage);
    if (expect.at("kind") == "truncated") {
      EXPECT_EQ(kind_of_reply(reply), "model_at_fault ModelTruncatedError");
      return;
    }
    const Answer answer = answer_in(reply);
    JsonArray calls;
    for (const RequestedCall& call : answer.calls)
      calls.emplace_back(JsonObject{{"name", call.name}, {"arguments", json_of(call.arguments)}});
    EXPECT_EQ(answer.text, json_text(expect, "text"));
    EXPECT_EQ(canonical_json(calls), canonical_json(expect.at("tool_calls")));
    check_echo(recording.at("body"), answer);
  }
};

TEST_F(RecordedReplies, AllDecodeAsExpectedAndGoBackAsTheyCame) {
  const char* folder = std::getenv("PERDURE_WIRE_DIR");
  if (folder == nullptr) GTEST_SKIP() << "PERDURE_WIRE_DIR is not set";
  int checked = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".json") continue;
    SCOPED_TRACE(file.path());
    std::ostringstream text;
    text << std::ifstream(file.path()).rdbuf();
    check(json_of(text.str()));
    ++checked;
  }
  EXPECT_EQ(checked, 81);
}

}  // namespace
}  // namespace perdure
