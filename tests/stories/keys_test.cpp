#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kKeyedDag = R"(
params: {order: 17, amount: 85}
models:
  main:
    api: scripted
    answers:
      - calls: [{tool: refund, arguments: {order: "{{ params.order }}", amount: "{{ params.amount }}"}}]
      - Refunded.
tools:
  refund: {command: [refund], key: "{{ args.order }}", parameters: {type: object, properties: {order: {}, amount: {}}}}
agents:
  support: {model: main, tools: [refund]}
tasks:
  settle: {agent: support, prompt: Go., on_interrupt: wait}
)";

class Keys : public Served {
 protected:
  // Another run of the DAG.
  void run(const std::string& id, std::string_view params = "{}", const std::string& text = kKeyedDag) {
    const JsonObject file{{"path", folder + "/dag.yaml"}, {"content", text}};
    ASSERT_EQ(refusal_of(post(
                  "runs", to_json(JsonObject{{"run_id", id}, {"file", file}, {"params", json_of(params)}}))),
              "");
  }
  std::string state_of(const std::string& id) { return json_to_text(peek("runs/" + id).at("state")); }
  static std::string with_second_call(const std::string& arguments) {
    return edited(kKeyedDag, "}}]", "}}, {tool: refund, arguments: " + arguments + "}]");
  }
};

TEST_F(Keys, EqualArgumentsReuseTheResultInEveryLaterRun) {
  start(kKeyedDag);
  crash();
  run("b");
  run("c", R"({"order":17.0})");
  EXPECT_EQ(state_of("c"), "success");
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(world.told["main:2"], R"(refund{"order":17,"amount":85}#1|)");
  const Json step = peek("runs/c/tasks/settle/journal").at("steps").at(1);
  EXPECT_EQ(step.at("status"), "reused");
  EXPECT_EQ(step.at("reused_from"), json_of(R"({"run_id":"r","task":"settle","step":2})"));
  EXPECT_EQ(peek("runs/c").at("saved").at("tool_calls"), 1);
}

TEST_F(Keys, OtherKeysAndOtherDagsRunFreely) {
  start(kKeyedDag);
  run("b", R"({"order":18})");
  run("c", "{}", std::string(kKeyedDag) + "id: other");
  EXPECT_EQ(world.calls("refund"), 3);
}

TEST_F(Keys, OtherArgumentsNeedApprovalAndShowTheEarlierCall) {
  start(kKeyedDag);
  run("b", R"({"amount":850})");
  const Json earlier = inbox().at(0).at("earlier_call");
  EXPECT_EQ(earlier.at("run_id"), "r");
  EXPECT_EQ(earlier.at("arguments").at("amount"), 85);
  EXPECT_EQ(world.calls("refund"), 1);
  approve(1, "{}", "b");
  run("c");
  run("d", R"({"amount":850})");
  EXPECT_EQ(state_of("d"), "success");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, AnApprovalDoesNotCoverACallMadeSinceItWasAskedFor) {
  const std::string gated = edited(kKeyedDag, "[refund], key", "[refund], approval: always, key");
  start(gated);
  run("b", R"({"amount":1})", gated);
  run("c", "{}", gated);
  approve(1);
  approve(1, "{}", "b");
  approve(1, "{}", "c");
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(state_of("c"), "success");
  EXPECT_EQ(inbox().at(0).at("id"), "b-i2");
  approve(2, "{}", "b");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, EditedArgumentsTakeTheirOwnKey) {
  start(kKeyedDag);
  run("b", R"({"amount":1})");
  approve(1, R"({"arguments":{"order":18,"amount":1}})", "b");
  run("c", R"({"order":18,"amount":1})");
  EXPECT_EQ(state_of("c"), "success");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, ACallWaitsForOneThatIsUnderWay) {
  world.next["refund"] = {{.takes = 1min, .delivery = Delivery::kRefused}, {.takes = 1min}};
  start(kKeyedDag);
  run("b");
  run("c");
  EXPECT_EQ(peek("runs/b").at("tasks").at(0).at("reason"), "waits for another call with the same key to end");
  EXPECT_EQ(world.calls("refund"), 1);
  pass(3min);
  EXPECT_EQ(state_of("b") + state_of("c"), "successsuccess");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, ATaskThatWaitsForOneCanBeStopped) {
  world.next["refund"] = {{.takes = 1min}};
  start(kKeyedDag);
  run("b");
  run("c", "{}", edited(kKeyedDag, "Go.,", "Go., timeout: 5s,"));
  post("runs/b/cancel");
  pass(10s);
  EXPECT_EQ(state_of("b"), "cancelled");
  EXPECT_TRUE(contains(refusal_of(peek("runs/c").at("tasks").at(0)), "TimeoutError"));
  pass(1min);
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Keys, AnUnknownOutcomeHoldsTheKeyUntilItIsSettled) {
  for (const auto& [outcome, refunds] : {std::pair("ran", 1), {"not_ran", 2}}) {
    start_over();
    world.next["refund"] = {{.takes = 1min}};
    start(kKeyedDag);
    crash();
    run("b");
    EXPECT_TRUE(contains(json_text(inbox().at(0), "reason"), R"(it may have run for the key "17" in run r)"));
    resume();
    post("interrupts/r-i1/resolve", to_json(JsonObject{{"outcome", outcome}}));
    approve(1, "{}", "b");
    EXPECT_EQ(state_of("r") + state_of("b"), "successsuccess");
    EXPECT_EQ(world.calls("refund"), refunds);
  }
}

TEST_F(Keys, ACallThatFailedChecksTheKeyAgainWhenItIsRetried) {
  world.next["refund"] = {{.delivery = Delivery::kNotSent}};
  start(kKeyedDag);
  run("b");
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Keys, HoldWithinOneAnswer) {
  start(with_second_call("{order: 17, amount: 85}"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
  start_over();
  start(with_second_call("{order: 17, amount: 1}"));
  EXPECT_EQ(inbox().at(0).at("arguments").at("amount"), 1);
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Keys, HoldAmongInstances) {
  start(edited(kKeyedDag, "Go.,", "Go., for_each: [a, b, c], for_each_key: '{{ item }}',"));
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Keys, ALeftOverCallWithAnotherKeyHoldsNothingUp) {
  start(kKeyedDag);
  edit("order: 17", "order: 18");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, AKeyAddedByAClearCoversTheCallThatIsReused) {
  start(edited(kKeyedDag, R"(key: "{{ args.order }}", )", ""));
  write_dag(kKeyedDag);
  clear();
  run("b");
  EXPECT_EQ(state_of("b"), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Keys, ACallThatIsResentUnderAnEditedKeyAnswersForBoth) {
  const std::string failing = edited(kKeyedDag, "[refund], key", "[refund], on_error: fail, key");
  const std::string rekeyed = edited(failing, R"(key: ")", R"(key: "order-)");
  world.next["refund"] = {{.delivery = Delivery::kErrored}, {.takes = 1min}};
  start(failing);
  write_dag(rekeyed);
  clear();
  run("b", "{}", failing);
  run("c", "{}", rekeyed);
  pass(1min);
  EXPECT_EQ(state_of("b") + state_of("c"), "successsuccess");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, ALeftOverCallWithEqualArgumentsAndAnotherKeyIsNotTakenForThisOne) {
  start(edited(edited(kKeyedDag, "args.order", "params.day"), "params: {", "params: {day: 1, "));
  edit("day: 1", "day: 2");
  clear();
  EXPECT_TRUE(contains(json_text(inbox().at(0), "reason"), "another key"));
  approve(1);
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, ACallInDoubtIsNotResentOnceAnotherHasSucceeded) {
  const std::string dag = edited(kKeyedDag, "[refund], key", "[refund], effect: idempotent, key");
  world.next["refund"] = {3, {.delivery = Delivery::kUnknown}};
  start(dag);
  pass(5s);
  run("b", "{}", dag);
  approve(1, "{}", "b");
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 4);
}

TEST_F(Keys, AnEditOntoAUsedKeyIsAskedAboutOnceMore) {
  for (const bool approved : {true, false}) {
    start_over();
    run("a");
    start(edited(edited(kKeyedDag, "order: 17", "order: 71"), "[refund], key",
                 "[refund], approval: always, key"));
    approve(1, R"({"arguments":{"order":17,"amount":5}})");
    EXPECT_EQ(inbox().at(0).at("arguments"), json_of(R"({"order":17,"amount":5})"));
    approved ? approve(2) : reject(2);
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(world.received.back().input,
              approved ? R"({"order":17,"amount":5})" : R"({"order":17,"amount":85})");
    EXPECT_TRUE(contains(world.told["main:2"], approved ? "edited" : "rejected"));
  }
}

TEST_F(Keys, LeaveToRepeatIsForOneTaskAndOneTime) {
  start(kKeyedDag);
  EXPECT_TRUE(contains(to_json(clear(R"({"dry_run":true})")), "left_over"));
  clear(R"({"repeat_effects":true})");
  EXPECT_EQ(world.calls("refund"), 2);
  clear();
  run("b");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Keys, LeaveToRepeatDoesNotCoverALaterCallOfAnotherTaskEvenAfterAReuse) {
  start(kKeyedDag);
  run("b", R"({"amount":5})");
  post("interrupts/b-i1/approve");
  clear();
  ASSERT_EQ(world.calls("refund"), 2);

  clear(R"({"repeat_effects":true})");
  EXPECT_EQ(world.calls("refund"), 2);
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("run_id"), "b");
}

TEST_F(Keys, ALeaveThatWasUsedLongAgoHidesNoLaterCallOfAnotherTask) {
  const auto clear_with_amount = [this](const char* before, const char* after) {
    edit(before, after);
    clear();
  };
  start(kKeyedDag);
  clear(R"({"repeat_effects":true})");
  run("b", R"({"amount":5})");
  approve(1, "{}", "b");
  clear_with_amount("amount: 85", "amount: 6");
  approve(1);
  ASSERT_EQ(world.calls("refund"), 4);

  clear_with_amount("amount: 6", "amount: 5");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.told["main:2"], R"(refund{"order":17,"amount":5}#3|)");
}

TEST_F(Keys, AnApprovalDoesNotCoverWhatActedSinceThoughTheCallThatItShowedIsLatestAgain) {
  world.next["refund"] = {{.delivery = Delivery::kUnknown}};
  start(kKeyedDag);
  run("b", R"({"amount":5})");
  run("c", R"({"amount":6})");
  approve(1, "{}", "c");
  post("interrupts/r-i1/resolve", R"({"outcome":"not_ran"})");
  approve(2);
  ASSERT_EQ(world.calls("refund"), 3);

  approve(1, "{}", "b");
  EXPECT_EQ(world.calls("refund"), 3);
  EXPECT_EQ(state_of("b"), "waiting");
}

TEST_F(Keys, AnApprovalDoesNotCoverWhatActedSinceThoughTheCallThatItShowedWasReusedAfterThat) {
  start(kKeyedDag);
  run("b", R"({"amount":5})");
  edit("amount: 85", "amount: 6");
  clear();
  approve(1);
  edit("amount: 6", "amount: 85");
  clear();
  ASSERT_EQ(world.calls("refund"), 2);

  approve(1, "{}", "b");
  EXPECT_EQ(world.calls("refund"), 2);
  ASSERT_EQ(inbox().size(), 1U);
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments").at("amount"), 6);
}

TEST_F(Keys, AnApprovalDoesNotCoverWhatActedSinceThoughTheTaskThatItShowedTriedAgainInVain) {
  start(kKeyedDag);
  run("b", R"({"amount":5})");
  run("c", R"({"amount":6})");
  pass(1s);
  approve(1, "{}", "c");
  world.next["refund"] = {{.delivery = Delivery::kNotSent}};
  edit("amount: 85", "amount: 7");
  clear();
  approve(1);
  const auto calls = world.calls("refund");

  approve(1, "{}", "b");
  EXPECT_EQ(world.calls("refund"), calls);
  ASSERT_EQ(inbox().size(), 1U);
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("run_id"), "c");
}

TEST_F(Keys, ACallWithoutItsKeyDoesNotRun) {
  for (const std::string& arguments :
       {std::string("{amount: 1}"), std::string("{order: null}"), std::string("{order: ''}"),
        "{order: " + std::string(Limits::kKeyBytes + 1, 'x') + "}"}) {
    start_over();
    start(with_second_call(arguments));
    EXPECT_TRUE(contains(world.told["main:2"], "The tool did not run: its key"));
    EXPECT_EQ(world.calls("refund"), 1);
  }
}

TEST_F(Keys, ACrashAtAnyCommitLetsNoSecondRunAct) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 5; ++sync) {
      SCOPED_TRACE(sync);
      start_over();
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      start(kKeyedDag);
      crash();
      run("b");
      resume();
      EXPECT_LE(world.calls("refund"), 1);
      EXPECT_TRUE(state_of("b") == "success" || inbox().size() == 2);
    }
  }
}

}  // namespace
}  // namespace perdure
