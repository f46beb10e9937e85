#include "engine/records/step_path.hpp"

#include <gtest/gtest.h>

#include "engine/records/tool_id.hpp"
#include "tests/engine/replay_bench.hpp"

namespace perdure {
namespace {

TEST(StepPaths, AreBuiltFromTurnsAndCalls) {
  const StepPath call = StepPath().turn(2).call(3);
  EXPECT_EQ(call.text(), "2.3");
  EXPECT_EQ(call.turn(1).next().call(1).text(), "2.3.2.1");
  EXPECT_EQ(call.input_turn().call(1).text(), "2.3.0.1");
  EXPECT_EQ(StepPath::of_plain_task().text(), "1");
  EXPECT_EQ(StepPath::of_discovery(2).text(), "0.0.2");
  EXPECT_EQ(StepPath::of_branch(4).turn(1).text(), "1.4.1");
}

TEST(StepPaths, KnowTheirCaller) {
  for (const auto& [step, caller] : std::initializer_list<std::pair<const char*, const char*>>{
           {"2", ""}, {"2.3", ""}, {"2.3.1", "2.3"}, {"2.3.1.4", "2.3"}, {"2.3.1.4.5", "2.3.1.4"}})
    EXPECT_EQ(path_at(step).caller().text(), caller) << step;
}

TEST(StepPaths, FollowFromWhatCameBefore) {
  struct Row {
    const char* step;
    const char* cause;
    bool follows;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"1.1", "1", true},        // A call, from its answer.
           {"2", "1.1", true},        // A later turn, from any call.
           {"1.2", "1.1", false},     // Calls of one answer know nothing of each other.
           {"1.2.1", "1.1", false},   // Nor do the inner agents that they start.
           {"1.1.2", "1.1.1", true},  // An inner agent's later turn.
           {"2", "1.1.3", true},      // The caller's next turn, from all of the inner agent's.
           {"1.1", "1.1.3", false},   // The call that started it came first.
           {"1", "2", false},
           {"1.2.1", "1.1.1", false},  // Two branches of a task's own process.
       })
    EXPECT_EQ(path_at(row.step).follows_from(path_at(row.cause)), row.follows)
        << row.step << " " << row.cause;
}

TEST(ToolIds, KeepServerAndNameApartWhateverTheNameHolds) {
  const ToolId served("shop", "orders/refund");
  EXPECT_EQ(served.text(), "shop/orders/refund");
  EXPECT_EQ(served.name(), "orders/refund");
  EXPECT_EQ(served.defined_as(), "shop");
  const ToolId own("", "orders/refund");
  EXPECT_EQ(own.server(), "");
  EXPECT_EQ(own.name(), "orders/refund");
  EXPECT_EQ(own.defined_as(), "orders/refund");
}

}  // namespace
}  // namespace perdure
