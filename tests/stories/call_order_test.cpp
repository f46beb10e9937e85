// An answer's effects run in its order, and a mark lets nothing overtake.

#include "tests/stories/cashier.hpp"

namespace perdure {
namespace {

using Order = Cashier;

const World::Behaviour kSlowCall{.takes = 10s};
constexpr const char* kGated = ", approval: always";

TEST_F(Order, EffectsAndTheReadsAfterThemWaitForEarlierEffects) {
  world.next["look"] = {{.takes = 1h}};
  world.next["pay"] = {kSlowCall};
  world.next["mail"] = {kSlowCall};
  start(dag({{kLook, kPay, kMail, kLook, kLook}}));
  EXPECT_EQ(received(), "look pay");
  pass(10s);
  EXPECT_EQ(received(), "look pay mail");
  world.next["look"].assign(2, kSlowCall);
  pass(10s);
  EXPECT_EQ(received(), "look pay mail look look");
}

TEST_F(Order, AParallelToolsCallsWaitForNothingAndAreWaitedFor) {
  world.next["pay"] = {kSlowCall, {.delivery = Delivery::kRefused}};
  start(dag({{kPay, kOtherPay, kMail}}, ", parallel: true"));
  EXPECT_EQ(received(), "pay pay");
  pass(10s);
  EXPECT_EQ(received(), "pay pay");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Order, NoEffectFollowsOneThatFailedAndTheModelIsTold) {
  for (const Delivery delivery : {Delivery::kRefused, Delivery::kObjected, Delivery::kErrored}) {
    start_over();
    world.next["pay"] = {{.delivery = delivery}};
    world.model_failures["main:2"] = {{FailureClass::kTransient, errors::kModelUnavailable, "down"}};
    start(dag({{kPay, kMail, kLook}}));
    pass(5s);
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(received(), "pay look");
    EXPECT_TRUE(contains(world.told["main:2"], R"("error":"not_run")"));
    EXPECT_EQ(journal("settle").at("effects").as_array().size(), 1U);
  }
}

TEST_F(Order, NorOneThatCouldNotBeMade) {
  for (const char* slip : {"{tool: pay, arguments: {order: x}}", "{tool: pya, arguments: {}}"}) {
    start_over();
    start(dag({{slip, kMail, kLook}}, "", kGated));
    EXPECT_EQ(received(), "look");
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(Order, ReadsGoOnWhileEffectsWaitBehindAnApproval) {
  for (const bool approved : {true, false}) {
    start_over();
    start(dag({{kPay, kMail, kLook}}, kGated));
    EXPECT_EQ(received(), "look");
    crash();
    approved ? approve(1) : reject(1);
    EXPECT_EQ(received(), approved ? "look pay mail" : "look");
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(Order, AnApprovedCallRunsWhateverBecameOfOtherRequests) {
  for (const char* mode : {"on_interrupt: wait", "on_interrupt: fail"}) {
    start(edited(dag({{kPay, kMail, kOtherPay}}, kGated), "on_interrupt: wait", mode));
    approve(2);
    EXPECT_EQ(received(), "pay");
    start_over();
  }
  start(dag({{kPay, kMail, kOtherPay}}, kGated));
  reject(1);
  crash();
  approve(2);
  EXPECT_EQ(world.received.at(0).input, R"({"order":18})");
  EXPECT_EQ(received(), "pay");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Order, ACancelledRequestGivesItsCallNoRightOfWay) {
  start(dag({{kPay, kMail}}, kGated, kGated));
  post("runs/r/cancel");
  edit("[mail], approval: always", "[mail]");
  clear();
  EXPECT_EQ(inbox().size(), 1U);
  EXPECT_EQ(received(), "");
}

TEST_F(Order, ARequestIsWithdrawnWhenAnEarlierEffectFails) {
  world.next["pay"] = {{.takes = 10s, .delivery = Delivery::kRefused}};
  start(dag({{kPay, kMail}}, "", kGated));
  EXPECT_EQ(inbox().size(), 1U);
  pass(10s);
  EXPECT_TRUE(inbox().empty());
  EXPECT_EQ(run_state(), "success");
  start_over();
  world.next["pay"] = {{.delivery = Delivery::kRefused}};
  start(edited(dag({{kPay, kMail}}, "", kGated), "on_interrupt: wait", "on_interrupt: fail"));
  approve(1);
  EXPECT_EQ(received(), "pay");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Order, LaterEffectsWaitUntilAnUnknownOutcomeIsSettled) {
  world.next["pay"] = {{.delivery = Delivery::kUnknown}};
  start(dag({{kPay, kMail}}));
  EXPECT_EQ(received(), "pay");
  resolve_first("ran");
  EXPECT_EQ(received(), "pay mail");
}

TEST_F(Order, ARetryMakesTheFailedCallAndThenTheRest) {
  world.next["pay"] = {{.delivery = Delivery::kErrored}};
  start(dag({{kPay, kMail}}, ", on_error: fail"));
  pass(5s);
  EXPECT_EQ(received(), "pay pay mail");
}

TEST_F(Order, AnInnerAgentsEffectsComeAfterThoseOfItsCaller) {
  for (const bool approved : {true, false}) {
    start_over();
    start(dag({{kPay, kClerk}}, kGated));
    EXPECT_EQ(received(), "look");
    approved ? approve(1) : reject(1);
    EXPECT_EQ(received(), approved ? "look pay mail" : "look");
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(Order, AnEffectComesAfterThoseOfAnEarlierInnerAgent) {
  for (const bool approved : {true, false}) {
    start_over();
    start(dag({{kClerk, kPay, kLook}}, "", kGated));
    EXPECT_EQ(received(), "look look");
    crash();
    approved ? approve(1) : reject(1);
    EXPECT_EQ(received(), approved ? "look look mail pay" : "look look");
    EXPECT_EQ(run_state(), "success");
  }
  start_over();
  world.next["mail"] = {{.delivery = Delivery::kRefused}};
  start(dag({{kClerk, kPay}}));
  EXPECT_EQ(received(), "look mail");
  EXPECT_TRUE(contains(world.told["main:2"], "mail was to run before it"));
}

TEST_F(Order, HoldsForTheLongestAnswer) {
  std::vector<std::string> calls;
  calls.reserve(Limits::kCallsPerAnswer);
  for (std::size_t i = 0; i < Limits::kCallsPerAnswer; ++i)
    calls.push_back("{tool: pay, arguments: {order: " + std::to_string(i) + "}}");
  start(dag({calls}));
  pass(10s);
  ASSERT_EQ(world.received.size(), calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i)
    EXPECT_EQ(world.received[i].input, R"({"order":)" + std::to_string(i) + "}");
}

TEST_F(Order, AMarkStartsNothingBelowWhileATaskAboveIsUnfinished) {
  const std::string below = R"(  confirmed: {depends_on: settle, command: [confirm]}
  packed: {depends_on: confirmed, value: 1}
  ship: {depends_on: packed, trigger_rule: none_failed, command: [ship]}
)";
  for (const char* mode : {"on_interrupt: wait", "on_interrupt: fail"}) {
    for (const std::string mark : {"success", "skipped"}) {
      start_over();
      start(edited(dag({{kPay}}, kGated), "on_interrupt: wait", mode) + below);
      post("runs/r/tasks/confirmed/mark", R"({"state":")" + mark + "\"}");
      crash();
      resume();
      EXPECT_EQ(received(), "");
      EXPECT_EQ(run_state(), "waiting");
      approve(1);
      EXPECT_EQ(received(), "pay ship");
      EXPECT_EQ(run_state(), "success");
    }
  }
}

using Savings = Cashier;

TEST_F(Savings, AreOnlyWhatAFailureWouldHaveCost) {
  for (const char* mode : {"on_interrupt: wait", "on_interrupt: fail"}) {
    start_over();
    world.model_failures["main:3"] = {{FailureClass::kTransient, errors::kModelUnavailable, "down"}};
    start(edited(dag({{kPay}, {kOtherPay}, {kMail}}, kGated, kGated), "on_interrupt: wait", mode));
    approve(1);
    EXPECT_EQ(status().at("saved").at("model_calls"), 0);
    approve(2);
    pass(5s);
    approve(3);
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(status().at("saved").at("model_calls"), 2);
    EXPECT_EQ(status().at("saved").at("tool_calls"), 2);
  }
}

}  // namespace
}  // namespace perdure
