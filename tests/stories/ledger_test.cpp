#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

using Effects = Story;

const World::Behaviour kCutOff{.delivery = Delivery::kUnknown};

TEST_F(Effects, AreReusedThroughAnyNumberOfClears) {
  start(kSupportDag);
  edit("amount: 85", "amount: 85.0");
  for (int i = 0; i < 3; ++i) clear();
  EXPECT_EQ(world.asked("main:1"), 4);
  EXPECT_EQ(world.calls("lookup"), 4);
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_TRUE(contains(world.told["main:3"], R"(refund{"amount":85}#1)"));
}

TEST_F(Effects, AreReusedOnceEach) {
  start(edited(kSupportDag, "timeout: 1m", "repeat: allow"));
  edit("{amount: 85}}]", "{amount: 85}}, {tool: refund, arguments: {amount: 85}}]");
  clear();
  EXPECT_TRUE(contains(steps("settle"), "refund:reused refund:live"));
}

TEST_F(Effects, EqualCallsInDoubtAreEachResentUnderTheirOwnKey) {
  world.next["refund"].assign(2, {.takes = 50s});
  start(
      edited(edited(kSupportDag, "{amount: 85}}]", "{amount: 85}}, {tool: refund, arguments: {amount: 85}}]"),
             "timeout: 1m", "effect: idempotent, repeat: allow, parallel: true"));
  crash();
  clear(R"({"task":"settle","from_step":3})");
  EXPECT_EQ(run_state(), "success");
  std::map<std::string, int> sends;
  for (const World::Received& call : world.received) {
    if (call.tool == "refund") ++sends[call.key];
  }
  ASSERT_EQ(sends.size(), 2U);
  for (const auto& [key, times] : sends) EXPECT_EQ(times, 2) << key;
}

TEST_F(Effects, WithOtherArgumentsNeedApprovalUntilRetired) {
  start(kSupportDag);
  edit("amount: 85", "amount: 400");
  clear();
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments"), json_of(R"({"amount":85})"));
  EXPECT_TRUE(contains(refusal_of(retry(R"({"repeat_effects":["refnud"]})")), "did you mean \"refund\""));
  retry(R"({"repeat_effects":["lookup"]})");
  EXPECT_EQ(world.calls("refund"), 1);
  retry(R"({"repeat_effects":["refund"]})");
  EXPECT_EQ(world.calls("refund"), 2);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Effects, FollowAToolThatIsRenamed) {
  start(kSupportDag);
  edit("tool: refund", "tool: pay");
  edit("refund: {", "pay: {");
  edit("lookup, refund]", "lookup, pay]");
  clear();
  EXPECT_TRUE(contains(steps("settle"), "pay:reused"));
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Effects, KeepATaskFromBeingRenamedUnawares) {
  start("tasks: {pay: {command: [pay], effect: once}}");
  edit("{pay:", "{charge:");
  EXPECT_TRUE(contains(refusal_of(clear()), "If it was renamed"));
  EXPECT_EQ(world.calls("pay"), 1);
  clear(R"({"repeat_effects":true})");
  EXPECT_EQ(state("pay"), "skipped");
  EXPECT_EQ(state("charge"), "success");
}

TEST_F(Effects, KeepARenamedTaskFromJoiningAPartialClear) {
  world.next["report"] = {{.delivery = Delivery::kErrored}};
  start("tasks: {pay: {command: [pay], effect: once}, report: {command: [report], depends_on: pay}}");
  edit("{pay:", "{charge:");
  edit("depends_on: pay", "depends_on: charge");
  EXPECT_TRUE(contains(refusal_of(clear(R"({"only_failed":true})")), "If it was renamed"));
  EXPECT_TRUE(contains(refusal_of(clear(R"({"task":"report"})")), "If it was renamed"));
  EXPECT_EQ(world.calls("pay"), 1);
}

TEST_F(Effects, FollowARenamedToolWhoseCommandHoldsItsArguments) {
  start(edited(kSupportDag, "command: [refund]", "command: [refund, '{{ args.amount }}']"));
  edit("tool: refund, arguments: {amount: 85}", "tool: pay, arguments: {amount: 86}");
  edit("refund: {", "pay: {");
  edit("lookup, refund]", "lookup, pay]");
  clear();
  EXPECT_TRUE(contains(error("settle"), "UnsupportedToolDeferralError"));
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Effects, TheAdviceToRepeatOneCallRepeatsNoOther) {
  start(edited(kSupportDag, "{amount: 85}}]", "{amount: 85}}, {tool: refund, arguments: {amount: 2}}]"));
  edit("amount: 2", "amount: 3");
  clear();
  EXPECT_TRUE(contains(error("settle"), "--repeat-effects=refund:5`"));
  retry(R"({"repeat_effects":["refund:5"]})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 3);
}

TEST_F(Effects, LeaveToRepeatLapsesIfTheCallReplayed) {
  world.model_failures["main:3"] = {{FailureClass::kPermanent, errors::kModelQuota, "no credit"}};
  start(kSupportDag);
  retry(R"({"repeat_effects":true})");
  clear();
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Effects, OfAPlainTaskCanBeRepeatedWhenInDoubtOrUnreadable) {
  world.next["a"] = {kCutOff};
  world.next["b"] = {{.output = "not JSON"}, {.output = "1"}};
  start("tasks: {a: {command: [a], effect: idempotent}, b: {command: [b], effect: once, output: json}}");
  edit("[a]", "[a, fixed]");
  clear();
  EXPECT_EQ(world.received.size(), 2U);
  retry(R"({"repeat_effects":true})");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Effects, ThatErroredAreNeverReused) {
  world.next["refund"] = {{.delivery = Delivery::kRefused}};
  start(kSupportDag);
  EXPECT_TRUE(contains(world.told["main:3"], "tool_failed"));
  clear();
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Effects, ThatCouldNotLeaveFailTheAttemptAndAreSentByTheRetry) {
  world.next["refund"] = {{.delivery = Delivery::kNotSent}};
  start(kSupportDag);
  pass(1s);
  EXPECT_EQ(task("settle").at("attempts"), 2);
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(world.requests.size(), 3U);
}

TEST_F(Effects, WithAnUnknownOutcomeHoldTheTaskThroughRetryAndClear) {
  world.next["refund"] = {kCutOff};
  start(kSupportDag);
  retry(R"({"repeat_effects":true})");
  edit("prompt: Order 17.", "prompt: Other., when: false");
  clear();
  EXPECT_TRUE(contains(error("settle"), "ToolOutcomeUnknownError"));
  EXPECT_EQ(world.requests.size(), 2U);
  edit(", when: false", "");
  clear();
  resolve_first("ran");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_TRUE(
      contains(refusal_of(post("interrupts/r-i1/resolve", R"({"outcome":"not_ran"})")), "as ran by ana"));
}

TEST_F(Effects, ThatDidNotRunAreSentAgainWithTheSameKey) {
  world.next["refund"] = {kCutOff};
  start(kSupportDag);
  resolve_first("not_ran");
  ASSERT_EQ(world.calls("refund"), 2);
  EXPECT_EQ(world.received[1].key, world.received[2].key);
  EXPECT_EQ(world.requests.size(), 3U);
}

TEST_F(Effects, ThatAreIdempotentKeepOneKeyThroughResendsRetriesAndDivergence) {
  world.next["refund"].assign(3, kCutOff);
  start(edited(edited(kSupportDag, "timeout: 1m", "effect: idempotent"), "retries: 3", "retries: 0"));
  pass(1s);
  EXPECT_EQ(world.calls("refund"), 1 + Limits::kResendsPerAttempt);
  edit("Order 17.", "Order 18.");
  clear();
  EXPECT_EQ(run_state(), "success");
  std::set<std::string> keys;
  for (const World::Received& call : world.received) keys.insert(call.key);
  EXPECT_EQ(keys.size(), 2U);  // One, and none for the reads.
}

TEST_F(Effects, InDoubtAreHeldIfTheToolIsNoLongerIdempotent) {
  world.next["refund"] = {kCutOff, {.delivery = Delivery::kNotSent}};
  start(edited(edited(kSupportDag, "timeout: 1m", "effect: idempotent"), "retries: 3", "retries: 0"));
  edit("effect: idempotent", "effect: once");
  clear();
  EXPECT_TRUE(contains(error("settle"), "ToolOutcomeUnknownError"));
  resolve_first("ran");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Effects, InDoubtAreSentAgainAtAPersonsWordThoughTheirLastResendCouldNotLeave) {
  world.next["refund"] = {kCutOff, {.delivery = Delivery::kNotSent}};
  start(edited(edited(kSupportDag, "timeout: 1m", "effect: idempotent"), "retries: 3", "retries: 0"));
  pass(1min);
  edit("effect: idempotent", "effect: once");
  clear();
  resolve_first("not_ran");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Effects, OfAPlainTaskRepeatUnlessItSaysOnce) {
  start("tasks: {a: {command: [a]}, b: {command: [b], effect: once}}");
  clear();
  EXPECT_EQ(world.calls("a"), 2);
  EXPECT_EQ(task("b").at("output"), "b#1");
  edit("[b]", "[b, more]");
  clear();
  EXPECT_TRUE(contains(error("b"), "UnsupportedToolDeferralError"));
  EXPECT_EQ(world.calls("b"), 1);
}

TEST_F(Effects, ADryRunTellsWhatIsAtStakeAndChangesNothing) {
  start(kSupportDag);
  const auto before = store->read_all("r");
  const Json kept = clear(R"({"task":"settle","from_step":3,"dry_run":true})").at("tasks").at(0);
  EXPECT_EQ(kept.at("replayed"), json_of("[1,2]"));
  EXPECT_EQ(kept.at("superseded"), json_of("[3,4,5]"));
  EXPECT_EQ(kept.at("effects").at(0).at("fate"), "left_over");
  const Json repeated = clear(R"({"repeat_effects":true,"dry_run":true})").at("tasks").at(0);
  EXPECT_EQ(repeated.at("effects").at(0).at("fate"), "may_repeat");
  EXPECT_EQ(*store->read_all("r"), *before);
  EXPECT_EQ(world.requests.size(), 3U);
}

}  // namespace
}  // namespace perdure
