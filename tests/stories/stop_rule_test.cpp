#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class StopRule : public Served {
 protected:
  static std::string stopping(const std::string& rule) {
    return edited(edited(kSupportDag, "Be kind.,", "Be kind., stop_when: \"" + rule + "\","), "retries: 3",
                  "retries: 3, on_interrupt: wait");
  }
};

TEST_F(StopRule, EndsWithTheResultOfTheCallThatMetIt) {
  start(edited(stopping("'refund' in called"), "{amount: 85}}]",
               "{amount: 85}}, {tool: lookup, arguments: {}}]"));
  EXPECT_EQ(task("settle").at("output"), R"(refund{"amount":85}#1)");
  EXPECT_EQ(world.asked("main:3"), 0);
  EXPECT_EQ(world.calls("lookup"), 2);
}

TEST_F(StopRule, CountsTurns) {
  start(stopping("turns >= 1"));
  EXPECT_EQ(task("settle").at("output"), R"(lookup{"order":17}#1)");
  EXPECT_EQ(world.requests.size(), 1U);
}

TEST_F(StopRule, ACallThatFailedWasNotCalledAndIsNoOutput) {
  world.next["refund"] = {{.delivery = Delivery::kErrored}};
  start(stopping("'refund' in called"));
  EXPECT_EQ(task("settle").at("output"), "Refunded.");
  start_over();
  world.next["lookup"] = {{.delivery = Delivery::kErrored}};
  start(stopping("turns == 1"));
  EXPECT_TRUE(contains(error("settle"), "ToolFailedError: lookup (support) failed, and `stop_when`"));
}

TEST_F(StopRule, AStopOnARejectionIsNoSuccess) {
  for (const char* rule : {"rejected", "'refund' in rejected", "turns > 5 or length(rejected) > 0"}) {
    start_over();
    start(edited(stopping(rule), "timeout: 1m", "approval: always"));
    reject(1, R"({"note":"No."})");
    retry();
    EXPECT_TRUE(contains(error("settle"), "RejectedError: refund (support) was rejected")) << rule;
    EXPECT_EQ(world.requests.size(), 2U);
    EXPECT_EQ(order(), "lookup");
  }
}

TEST_F(StopRule, ARejectionInTheLastTurnOutweighsItsOtherCalls) {
  start(edited(edited(stopping("turns >= 2"), "timeout: 1m", "approval: always"), "[{tool: refund",
               "[{tool: lookup, arguments: {}}, {tool: refund"));
  reject(1);
  EXPECT_TRUE(contains(error("settle"), "RejectedError"));
}

TEST_F(StopRule, AnEditedCallGivesItsOwnResult) {
  start(edited(stopping("'refund' in called"), "timeout: 1m", "approval: always"));
  approve(1, R"({"arguments":{"amount":8}})");
  EXPECT_EQ(task("settle").at("output"), R"(refund{"amount":8}#1)");
}

TEST_F(StopRule, AnInnerAgentHandsItsStopToItsCaller) {
  start(edited(edited(edited(kTeamDag, "Search.,", "Search., stop_when: rejected,"), "[note]}",
                      "[note], approval: always}"),
               "prompt: Go.", "prompt: Go., on_interrupt: wait"));
  reject(1);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("inner:2"), 0);
  EXPECT_TRUE(world.told["outer:2"].starts_with(R"({"error":"rejected")"));
}

TEST_F(StopRule, ItsOutputGoesThroughTheGuardrails) {
  start(edited(stopping("'refund' in called"), "Be kind.,",
               "Be kind., guardrails: [{name: g, stage: output, match: '85'}],"));
  pass(1min);
  EXPECT_TRUE(contains(error("settle"), "GuardrailBlockedError"));
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(StopRule, OneThatCannotBeEvaluatedFailsAndAClearGoesOnForFree) {
  start(stopping("called > 1"));
  EXPECT_TRUE(contains(error("settle"), "ExpressionError: stop_when of support"));
  edit("called > 1", "length(called) > 5");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.requests.size(), 3U);
}

}  // namespace
}  // namespace perdure
