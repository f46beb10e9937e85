#include "tests/library/shop.hpp"

namespace perdure::v1 {
namespace {

using LibraryEffects = Shop;

TEST_F(LibraryEffects, AnErrorIsProofAndStopsTheRestOfItsAnswer) {
  for (const bool parallel : {false, true}) {
    received.clear();
    Tool charge = tool("charge");
    charge.function = [this](const ToolCall& call) {
      received["charge"].push_back(call.arguments);
      return ToolOutput::error("declined");
    };
    Tool ship = tool("ship");
    ship.parallel = parallel;
    const ModelAnswer both{.calls = {{"charge", "{}"}, {"ship", "{}"}}};
    const Agent agent{
        .name = "shop", .model = script({both, calls("charge"), says("Sorry.")}), .tools = {charge, ship}};

    EXPECT_EQ(must(run(agent, "Go.")).output, "Sorry.");
    EXPECT_EQ(count("charge"), 2U);
    EXPECT_EQ(count("ship"), parallel ? 1U : 0U);
  }
}

TEST_F(LibraryEffects, ARepeatPausesTheRun) {
  const Agent agent{.name = "shop",
                    .model = script({calls("charge"), calls("charge"), says("Sold.")}),
                    .tools = {tool("charge")}};

  EXPECT_EQ(must(run(agent, "Go.")).pending.size(), 1U);
  EXPECT_EQ(count("charge"), 1U);
}

}  // namespace
}  // namespace perdure::v1
