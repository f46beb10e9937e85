#pragma once

#include "operators/models/reply_reader.hpp"
#include "operators/models/request_body.hpp"
#include "tests/operators/conversation.hpp"
#include "tests/support/values.hpp"

namespace perdure {

// A conversation with one model and no transport, in a DAG that has the secret "hunter2".
class CodecFixture : public testing::Test {
 protected:
  explicit CodecFixture(ModelApi api = ModelApi::kOpenAiChat) { model_.api = api; }

  static std::string stream_of(const std::vector<std::string>& events) {
    std::string text;
    for (const std::string& event : events)
      text.append("data: ").append(event == "[DONE]" ? event : to_json(json_of(event))).append("\n\n");
    return text;
  }
  static Answer answer_in(const ModelReply& reply) {
    EXPECT_EQ(kind_of_reply(reply), "answer") << words_of_reply(reply);
    const auto* answer = std::get_if<Answer>(&reply.outcome);
    return answer != nullptr ? *answer : Answer();
  }
  // For comparing values whatever the order of their keys.
  static std::string canonical(std::string_view text) { return canonical_json(json_of(text)); }

  Json request() const { return json_of(encode_model_request(transcript_)); }

  ModelReply decode(int status, std::string body, std::string headers = "") const {
    encode_model_request(transcript_);
    return ReplyReader(transcript_, mask_)
        .finish(HttpResponse{status, std::move(headers), std::move(body)}, now_);
  }
  ModelReply decode_pieces(const std::vector<std::string_view>& pieces,
                           const HttpOutcome& outcome = HttpResponse{200}) const {
    encode_model_request(transcript_);
    ReplyReader reader(transcript_, mask_);
    const HttpResponse head{200};
    for (const std::string_view piece : pieces) {
      if (!reader.feed(head, piece)) break;
    }
    return reader.finish(outcome, now_);
  }
  ModelReply decode_events(const std::vector<std::string>& events) const {
    return decode_pieces({stream_of(events)});
  }

  // What the turn adds to the next request's history.
  JsonArray history_of(Turn turn) {
    const std::string_view key = codec_of(transcript_).history_key;
    const std::size_t before = request().at(key).as_array().size();
    transcript_.turns.push_back(std::move(turn));
    JsonArray history = request().at(key).as_array();
    history.erase(history.begin(), history.begin() + before);
    return history;
  }
  JsonArray history_of(const Answer& answer) { return history_of(turn_of(answer)); }

  ModelDef model_;
  Transcript transcript_{.model = &model_, .model_name = "m", .prompt = "Hi"};
  SecretMask mask_{{.secrets = {"S"}}, {{"S", "hunter2"}}};
  Timestamp now_{std::chrono::sys_days(std::chrono::year(2026) / 1 / 1)};
};

}  // namespace perdure
