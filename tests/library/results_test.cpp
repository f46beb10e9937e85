#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

class LibraryResults : public Shop {};

TEST_F(LibraryResults, AnAnswerThatIsNoneIsCorrectedAndReasoningIsLeftOut) {
  const Agent agent{.name = "clerk",
                    .model = script({says(""), says("charge(amount=1)"), says("<think>Hm.</think>Sold.")}),
                    .tools = {tool("charge")}};

  EXPECT_EQ(must(run(agent, "Buy.")).output, "Sold.");
  EXPECT_EQ(requests.size(), 3U);
}

TEST_F(LibraryResults, AToolIsForcedOnceAndItsArgumentsAreRead) {
  Agent agent{.name = "clerk",
              .model = script({calls("charge", R"("{\"amount\":1}")"), says("Sold.")}),
              .tools = {tool("charge")}};
  agent.model.settings = R"({"tool_choice":"required"})";

  EXPECT_EQ(must(run(agent, "Buy.")).output, "Sold.");
  EXPECT_EQ(received["charge"], Texts{R"({"amount":1})"});
  EXPECT_EQ(requests.at(0).settings, R"({"tool_choice":"required"})");
  EXPECT_EQ(requests.at(1).settings, R"({"tool_choice":"auto"})");
}

TEST_F(LibraryResults, BytesThatAreNotTextAreNeverReplacedUnsaid) {
  const Agent agent{
      .name = "clerk",
      .model = script({calls("city"), says("Z\xFCrich")}),
      .tools = {{.name = "city", .function = [](const ToolCall&) { return std::string("Z\xFCrich"); }}}};

  const RunResult result = must(run(agent, "Where?"));

  EXPECT_TRUE(mentions(requests.at(1).items.back().text, "not text"));
  ASSERT_TRUE(result.error);
  EXPECT_TRUE(mentions(result.error->message, "not text"));
}

}  // namespace
}  // namespace perdure::v1
