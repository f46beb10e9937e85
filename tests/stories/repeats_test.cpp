// A model cannot repeat an effect by itself.

#include "tests/stories/cashier.hpp"

namespace perdure {
namespace {

using Repeats = Cashier;

TEST_F(Repeats, NeedApprovalAfterACallThatActedOrMayHave) {
  struct Case {
    Delivery first;
    const char* second;
    std::string rules;
    bool asks;
  };
  const std::string keyed = ", key: '{{ args.order }}'";
  const std::vector<Case> cases{{Delivery::kSucceeded, kPay, "", true},
                                {Delivery::kSucceeded, kPay, ", effect: idempotent", true},
                                {Delivery::kSucceeded, kOtherPay, "", false},
                                {Delivery::kSucceeded, kPay, ", repeat: allow", false},
                                {Delivery::kSucceeded, kPay, ", effect: read", false},
                                {Delivery::kRefused, kPay, "", false},
                                {Delivery::kObjected, kPay, "", true},
                                {Delivery::kObjected, kOtherPay, "", false},
                                {Delivery::kErrored, kPay, "", true},
                                {Delivery::kErrored, kOtherPay, "", true},
                                {Delivery::kErrored, kOtherPay, keyed, false},
                                {Delivery::kErrored, kOtherPay, ", repeat: allow", false}};
  for (const Case& each : cases) {
    SCOPED_TRACE(&each - cases.data());
    start_over();
    world.next["pay"] = {{.delivery = each.first}};
    start(dag({{kPay}, {kLook}, {each.second}}, each.rules));
    EXPECT_EQ(world.calls("pay"), each.asks ? 1 : 2);
    if (!each.asks) continue;
    EXPECT_TRUE(contains(question(), "`repeat: allow`") && contains(question(), "`effect: read`"));
    EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments"), json_of(R"({"order":17})"));
    crash();
    approve(1);
    EXPECT_EQ(world.calls("pay"), 2);
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(Repeats, AfterAFailureOnlyTheNextCallThatRunsNeedsApproval) {
  world.next["pay"] = {{.delivery = Delivery::kErrored}};
  start(dag({{kPay}, {kOtherPay}, {kOtherPay}, {"{tool: pay, arguments: {order: 19}}"}}));
  reject(1);
  EXPECT_TRUE(contains(question(), "an earlier call may have acted before it failed in step 2"));
  EXPECT_TRUE(contains(question(), "it went wrong"));
  approve(2);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("pay"), 3);
}

TEST_F(Repeats, AreSeenAcrossInnerAgents) {
  start(dag({{kMail}, {kClerk}}));
  EXPECT_EQ(inbox().at(0).at("agent"), "clerk");
  EXPECT_EQ(world.calls("mail"), 1);
  start_over();
  world.next["mail"] = {{.takes = 10s}};
  start(dag({{kClerk, kClerk}}));
  EXPECT_TRUE(contains(question(), "an equal call is running"));
  EXPECT_EQ(world.calls("mail"), 1);
}

TEST_F(Repeats, AreAskedAboutAgainIfTheRequestDidNotShowTheEqualCall) {
  start(edited(dag({{kClerk, kClerk}}), "command: [mail]", "command: [mail], approval: always"));
  EXPECT_EQ(inbox().size(), 2U);
  approve(1);
  approve(2);
  EXPECT_EQ(world.calls("mail"), 1);
  EXPECT_TRUE(contains(question(), "an equal call already ran"));
  crash();
  approve(3);
  EXPECT_EQ(world.calls("mail"), 2);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Repeats, InOneAnswerRunOnceAndHoldUpNothing) {
  world.next["pay"] = {{.takes = 10s}};
  start(dag({{kPay, kPay, kMail}}, ", effect: idempotent, approval: always"));
  EXPECT_EQ(inbox().size(), 1U);
  approve(1);
  crash();
  resume();
  EXPECT_EQ(received(), "pay pay mail");
  EXPECT_EQ(world.received[1].key, world.received[0].key);
  EXPECT_TRUE(contains(world.told["main:2"], "it equals call 1 of the same answer"));
  start_over();
  start(dag({{kPay, kPay}}, ", repeat: allow"));
  EXPECT_EQ(received(), "pay pay");
}

TEST_F(Repeats, ThatAnEditMakesOfParallelCallsAreAskedAbout) {
  start(edited(dag({{kPay, kOtherPay}}, ", parallel: true, approval: args.order == 18"), "on_interrupt: wait",
               "on_interrupt: fail"));
  approve(1, R"({"arguments":{"order":17}})");
  EXPECT_EQ(world.calls("pay"), 1);
  EXPECT_TRUE(contains(question(), "an equal call is running"));
}

TEST_F(Repeats, OfAKeyedCallReuseItsResult) {
  start(dag({{kPay, kPay, kMail}, {kPay}}, ", key: '{{ args.order }}'"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(received(), "pay mail");
}

TEST_F(Repeats, AfterAClearReuseOnceAndThenAsk) {
  start(dag({{kPay}, {kLook}}));
  edit(kLook, kPay);
  clear();
  EXPECT_TRUE(contains(steps("settle"), "pay:reused"));
  EXPECT_TRUE(contains(question(), "an equal call already ran"));
  start_over();
  world.next["pay"] = {{.delivery = Delivery::kErrored}};
  start(dag({{kPay}}));
  clear();
  EXPECT_TRUE(contains(question(), "an equal call may have acted"));
  EXPECT_EQ(world.calls("pay"), 1);
}

TEST_F(Repeats, OfAFailedCallAreSeenAfterItsToolIsRenamed) {
  for (const auto& [again, reason] : {std::pair("order: 17", "an equal call may have acted"),
                                      std::pair("order: 18", "an earlier call may have acted")}) {
    start_over();
    world.next["pay"] = {{.delivery = Delivery::kErrored}};
    start(dag({{kPay}, {"{tool: look, arguments: {order: 19}}"}}));
    edit("tool: pay", "tool: charge");
    edit("order: 17", again);
    edit("tool: look, arguments: {order", "tool: charge, arguments: {order");
    edit("pay: {command", "charge: {command");
    edit("look, pay,", "look, charge,");
    clear();
    EXPECT_TRUE(contains(question(), reason));
    EXPECT_EQ(world.calls("pay"), 1);
    approve(1);
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(world.calls("pay"), 3);
  }
}

TEST_F(Repeats, ThatTheAdviceInTheErrorPermitsRunOnce) {
  start(edited(dag({{kPay}, {kPay}, {kPay}}), "on_interrupt: wait", "on_interrupt: fail"));
  EXPECT_TRUE(contains(error("settle"), "--repeat-effects=pay:2`"));
  retry(R"({"repeat_effects":["pay:2"]})");
  EXPECT_EQ(world.calls("pay"), 2);
  EXPECT_TRUE(contains(error("settle"), "UnsupportedToolDeferralError"));
}

TEST_F(Repeats, AreFreeForATrustedIdempotentHint) {
  const auto calls_with = [&](const std::string& server, const std::string& rules = "") {
    start_over();
    world.listings["bank"] = R"([{"name": "pay", "annotations": {"idempotentHint": true}}])";
    start(R"(
models: {main: {api: scripted, answers: [&pay {calls: [{tool: pay, arguments: {}}]}, *pay, Done.]}}
agents: {cashier: {model: main, tools: [bank]}}
tasks: {settle: {agent: cashier, prompt: Go.}}
tools: {bank: {mcp: {command: [bank])" +
          server + "}" + rules + "}}");
    return world.calls("bank/pay");
  };
  EXPECT_EQ(calls_with(""), 1);
  EXPECT_EQ(calls_with("", ", repeat: allow"), 2);
  EXPECT_EQ(calls_with(", trust_hints: true"), 2);
  EXPECT_EQ(calls_with(", trust_hints: true", ", effect: once"), 1);
  EXPECT_EQ(calls_with(", tools: {pay: {repeat: ask}}", ", repeat: allow"), 1);
}

class ChangedItems : public Cashier {
 protected:
  void start_with(const std::string& items) {
    start("tasks:\n  pay: {for_each: " + items +
          ", command: [pay], stdin: '{{ item }}', effect: once, on_interrupt: wait}");
  }
};

TEST_F(ChangedItems, AreNotPaidAgainByAClear) {
  start_with("[{id: 1, seen: monday}, {id: 2}]");
  edit("monday", "tuesday");
  clear();
  EXPECT_TRUE(contains(question(), R"({"id":1,"seen":"monday"}, is no longer in the list)"));
  crash();
  clear();
  EXPECT_EQ(world.calls("pay"), 2);
  approve(2);
  EXPECT_EQ(run_state(), "success");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("pay"), 3);
}

TEST_F(ChangedItems, AreNoticedWhenOnlyFailedInstancesAreCleared) {
  world.next["pay"] = {{}, {.delivery = Delivery::kRefused}};
  start_with("[{id: 1, seen: monday}, {id: 2}]");
  edit("monday", "tuesday");
  clear(R"({"only_failed":true})");
  EXPECT_EQ(inbox().size(), 1U);
  EXPECT_EQ(world.calls("pay"), 3);
}

TEST_F(ChangedItems, NeedNobodyIfNothingThatActedIsGone) {
  const auto runs_freely = [&](const std::string& items, const char* before, const char* after,
                               const char* request = "{}") {
    start_with(items);
    edit(before, after);
    clear(request);
    const bool succeeded = run_state() == "success";
    start_over();
    return succeeded;
  };
  EXPECT_TRUE(runs_freely("[{id: 1}]", "{id: 1}", "{id: 1}, {id: 2}"));
  EXPECT_FALSE(runs_freely("[Ana@example.com]", "Ana", "ana"));
  EXPECT_TRUE(runs_freely("[T-1], for_each_key: '{{ item }}'", "T-1", "T-2"));
  EXPECT_TRUE(runs_freely("[{id: 1}]", "id: 1", "id: 2", R"({"repeat_effects":true})"));
  world.next["pay"] = {{.delivery = Delivery::kRefused}};
  EXPECT_TRUE(runs_freely("[{id: 1}]", "id: 1", "id: 2"));
}

}  // namespace
}  // namespace perdure
