#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

using Deferral = Story;

TEST_F(Deferral, FailsInOneAttemptAndClearAsksOnlyForTheLastAnswer) {
  start(edited(kSupportDag, "timeout: 1m", "approval: args.amount > 50"));
  EXPECT_TRUE(contains(error("settle"), "UnsupportedToolDeferralError: refund (support)"));
  EXPECT_EQ(task("settle").at("attempts"), 1);
  EXPECT_EQ(state("report"), "upstream_failed");
  EXPECT_EQ(inbox().at(0).at("reason"), "args.amount > 50");
  edit("> 50", "> 100");
  clear(R"({"task":"settle"})");
  EXPECT_EQ(
      steps("settle"),
      "main:replayed lookup:replayed main:superseded approval:superseded main:live refund:live main:live");
  EXPECT_EQ(run_state(), "success");
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Deferral, RetryWithdrawsTheRequestAndKeepsTheGate) {
  start(edited(kSupportDag, "timeout: 1m", "approval: always"));
  edit("approval: always", "approval: never");
  EXPECT_TRUE(contains(to_json(retry().at("warnings")), "has changed"));
  EXPECT_EQ(world.asked("main:2"), 2);
  ASSERT_EQ(inbox().size(), 1U);
  EXPECT_EQ(inbox().at(0).at("id"), "r-i2");
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Deferral, AConditionThatCannotBeEvaluatedAsks) {
  start(edited(edited(kSupportDag, "timeout: 1m", "approval: args.amount > 100"), "amount: 85",
               "amount: '85'"));
  EXPECT_TRUE(contains(error("settle"), "could not be evaluated"));
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Deferral, NoCallOfTheAnswerStarts) {
  start(edited(kTeamDag, "command: [mail]", "command: [mail], approval: always"));
  EXPECT_EQ(world.requests, std::vector<std::string>{"outer:1"});
  EXPECT_TRUE(world.received.empty());
}

TEST_F(Deferral, NamesEveryWaitingToolAndLetsRunningCallsFinish) {
  world.next["mail"] = {{.takes = 10s}};
  start(edited(edited(kTeamDag, "[note]}", "[note], approval: always}"), "effect: idempotent",
               "approval: always"));
  EXPECT_EQ(state("settle"), "running");
  pass(10s);
  EXPECT_TRUE(contains(error("settle"), "note (specialist)"));
  EXPECT_TRUE(contains(error("settle"), "file (clerk)"));
  EXPECT_EQ(inbox().size(), 2U);
  EXPECT_EQ(world.asked("outer:2"), 0);
  EXPECT_EQ(journal("settle").at("effects").at(0).at("state"), "done");
}

TEST_F(Deferral, AnInnerAgentIsAskedAgainOnlyFromTheAnswerThatAsked) {
  start(edited(kTeamDag, "effect: read", "approval: always"));
  edit("approval: always", "effect: read");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("inner:1"), 1);
  EXPECT_EQ(world.asked("inner:2"), 2);
  EXPECT_EQ(world.asked("outer:1"), 1);
  EXPECT_EQ(world.calls("note"), 1);
}

TEST_F(Deferral, InvalidArgumentsGoBackToTheModelBeforeAnyoneIsAsked) {
  start(edited(kSupportDag, "{amount: {}}}", "{amount: {type: string}}}, approval: always"));
  EXPECT_TRUE(contains(world.told["main:3"], "invalid_arguments"));
  EXPECT_TRUE(inbox().empty());
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Deferral, AnApprovalCannotBeResolved) {
  start(edited(kSupportDag, "timeout: 1m", "approval: always"));
  EXPECT_TRUE(contains(refusal_of(resolve_first("ran")), "ConflictError"));
  EXPECT_EQ(run_state(), "failed");
}

}  // namespace
}  // namespace perdure
