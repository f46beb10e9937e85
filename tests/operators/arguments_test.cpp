#include <fmt/core.h>

#include "operators/models/answer.hpp"
#include "tests/operators/codec_fixture.hpp"

namespace perdure {
namespace {

class CallArguments : public CodecFixture {};

TEST_F(CallArguments, AreReadAsTheModelMeantThem) {
  for (const auto& [sent, read] :
       std::vector<std::pair<std::string, std::string>>{{R"("{\"x\": 1}")", R"({"x": 1})"},
                                                        {R"({}{"x": 1})", R"({"x": 1})"},
                                                        {R"({"x": "\ud83d"})", R"({"x": "\ufffd"})"},
                                                        {" ", "{}"},
                                                        // The model is told of these.
                                                        {R"("Oslo")", R"("Oslo")"},
                                                        {R"("{\"x\")", R"("{\"x\")"},
                                                        {R"({"x": 1}{"x": 2})", R"({"x": 1}{"x": 2})"}}) {
    Answer answer;
    ASSERT_TRUE(add_requested_call(answer, "a", "f", Json(sent)));
    EXPECT_EQ(answer.calls[0].arguments, read);
  }
}

TEST_F(CallArguments, MayBeStreamedAfterEmptyOnes) {
  const auto chunk = [](std::string_view call) {
    return fmt::format(R"({{"choices": [{{"delta": {{"tool_calls": [{{"index": 0, {}}}]}}}}]}})", call);
  };
  for (const char* next :
       {R"("function": {"arguments": "{\"x\""})", R"("function": {"name": "f", "arguments": "{\"x\""})"}) {
    const Answer answer =
        answer_in(decode_events({chunk(R"("id": "a", "function": {"name": "f", "arguments": "{}"})"),
                                 chunk(next), chunk(R"("function": {"arguments": ":1}"})"),
                                 R"({"choices": [{"finish_reason": "tool_calls"}]})", "[DONE]"}));
    ASSERT_EQ(answer.calls.size(), 1U) << next;
    EXPECT_EQ(answer.calls[0].arguments, R"({"x":1})");
  }
}

}  // namespace
}  // namespace perdure
