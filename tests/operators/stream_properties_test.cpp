#include "tests/engine/seeded_property.hpp"
#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class StreamProperties : public CodecFixture {
 protected:
  static std::vector<std::string> drawn_fragments() {
    return *rc::gen::scale(0.3, rc::gen::container<std::vector<std::string>>(awkward_text()));
  }

  // `event` has FRAGMENT where a string goes.
  void require_joined(std::vector<std::string> events, const std::string& event,
                      const std::vector<std::string>& ending) const {
    constexpr std::string_view kHole = "FRAGMENT";
    std::string whole;
    for (const std::string& fragment : drawn_fragments()) {
      events.push_back(std::string(event).replace(event.find(kHole), kHole.size(), to_json(Json(fragment))));
      whole += fragment;
    }
    events.insert(events.end(), ending.begin(), ending.end());
    const ModelReply reply = decode_events(events);
    RC_ASSERT(kind_of_reply(reply) == "answer");
    RC_ASSERT(words_of_reply(reply) == whole);
  }
};

TEST_F(StreamProperties, AChatAnswerIsItsFragmentsJoined) {
  EXPECT_TRUE(holds_for_all([&] {
    require_joined({}, R"({"choices": [{"delta": {"content": FRAGMENT}}]})",
                   {R"({"choices": [{"finish_reason": "stop"}]})", "[DONE]"});
  }));
}

TEST_F(StreamProperties, SoIsAnAnthropicAnswer) {
  model_.api = ModelApi::kAnthropic;
  EXPECT_TRUE(holds_for_all([&] {
    require_joined({R"({"type": "content_block_start", "content_block": {"type": "text"}})"},
                   R"({"type": "content_block_delta", "delta": {"text": FRAGMENT}})",
                   {R"({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})",
                    R"({"type": "message_stop"})"});
  }));
}

TEST_F(StreamProperties, SpacesAtTheStartCountWhereverTheBytesAreCut) {
  EXPECT_TRUE(
      contains(words_of_reply(decode_pieces({"\n", " \n", R"({"choices": x})"})), "line 3, column 13"));
  // A field's name has no space before it, so the first line is no event.
  const std::string rest = stream_of({R"({"choices": [{"delta": {"content": "a"}}]})",
                                      R"({"choices": [{"delta": {"content": "b"}}]})", "[DONE]"});
  EXPECT_EQ(answer_in(decode_pieces({" " + rest})).text, "b");
  EXPECT_EQ(answer_in(decode_pieces({" ", rest})).text, "b");
  EXPECT_EQ(answer_in(decode_pieces({" \n", rest})).text, "ab");
}

}  // namespace
}  // namespace perdure
