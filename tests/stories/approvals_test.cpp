#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Approvals : public Served {
 protected:
  // The support agent, whose refunds need approval, with these keys on its task.
  static std::string gated(std::string_view keys = "on_interrupt: wait") {
    return edited(edited(kSupportDag, "timeout: 1m", "approval: always"), "retries: 3", keys);
  }
  static std::string three_refunds(std::string_view keys) {
    return edited(
        gated(keys), "{amount: 85}}]",
        "{amount: 1}}, {tool: refund, arguments: {amount: 2}}, {tool: refund, arguments: {amount: 3}}, "
        "{tool: lookup, arguments: {}}]");
  }
  std::string refunds() const {
    std::string inputs;
    for (const World::Received& call : world.received) inputs += call.tool == "refund" ? call.input : "";
    return inputs;
  }
};

TEST_F(Approvals, AWaitingRunLeavesMemoryAndGoesOnFromWhereItStopped) {
  start(gated());
  EXPECT_EQ(run_state(), "waiting");
  EXPECT_EQ(task("settle").at("output"), nullptr);
  EXPECT_EQ(engine->runtime.loaded("r"), nullptr);
  crash();
  resume();
  EXPECT_EQ(inbox().size(), 1U);
  approve(1);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(task("settle").at("attempts"), 1);
  EXPECT_EQ(world.requests.size(), 3U);
  EXPECT_EQ(order(), "lookuprefundreport");
}

TEST_F(Approvals, AnInnerAgentThatPausesDoesNotRepeatWhatItDid) {
  start(edited(edited(kTeamDag, "effect: read", "approval: always"), "prompt: Go.",
               "prompt: Go., on_interrupt: wait"));
  EXPECT_EQ(world.asked("outer:2"), 0);
  EXPECT_EQ(world.asked("filing:2"), 1);
  crash();
  approve(1);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("note"), 1);
  EXPECT_EQ(world.requests.size(), 8U);
}

TEST_F(Approvals, WaitingUsesUpNoTimeoutAndNoSlot) {
  world.next["refund"] = {{.takes = 50s}};
  put("d", "timeout: 2m\nmax_active_runs: 1\n" + gated("on_interrupt: wait, timeout: 1m, pool: one"));
  serve();
  trigger("d", "r");
  trigger("d", "second");
  EXPECT_EQ(inbox().size(), 2U);
  pass(1h);
  approve(1);
  pass(1min);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Approvals, EachCallOfAnAnswerIsAnsweredOnItsOwn) {
  for (const bool waits : {true, false}) {
    start_over();
    start(three_refunds(waits ? "on_interrupt: wait" : "on_interrupt: fail"));
    EXPECT_EQ(world.calls("lookup"), waits ? 2 : 1);
    approve(2);
    reject(1, R"({"note":"too soon"})");
    EXPECT_EQ(refunds(), R"({"amount":2})");
    EXPECT_EQ(run_state(), waits ? "waiting" : "failed");
    ASSERT_EQ(inbox().size(), 1U);
    EXPECT_EQ(inbox().at(0).at("id"), "r-i3");
    reject(3);
    EXPECT_EQ(run_state(), "success");
    EXPECT_TRUE(
        contains(world.told["main:3"], R"({"error":"rejected","note":"too soon"}|refund{"amount":2}#1|)"));
    EXPECT_EQ(world.requests.size(), 3U);
  }
}

TEST_F(Approvals, OfOneInnerAgentCalledTwiceOnlyTheApprovedCallRuns) {
  for (const std::string mode : {"wait", "fail"}) {
    start_over();
    start(edited(
        edited(edited(kTeamDag, "tool: clerk", "tool: specialist"), "[note]}", "[note], approval: always}"),
        "prompt: Go.", "prompt: Go., on_interrupt: " + mode));
    crash();
    approve(2);
    EXPECT_EQ(world.calls("note"), 1) << mode;
    EXPECT_EQ(inbox().at(0).at("id"), "r-i1");
  }
}

TEST_F(Approvals, AnApprovedCallDoesNotWaitForASlowSibling) {
  world.next["lookup"] = {{}, {.takes = 4min}};
  start(three_refunds("on_interrupt: wait"));
  approve(1);
  reject(2);
  approve(3);
  EXPECT_EQ(world.calls("refund"), 2);
  pass(4min);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Approvals, EditedArgumentsRunAndTheModelAndTheJournalKnow) {
  world.model_failures["main:3"] = {{FailureClass::kPermanent, errors::kModelQuota, "no credit"}};
  start(edited(edited(gated(), "amount: 85", "amount: 850"), "{amount: {}}", "{amount: {type: number}}"));
  EXPECT_TRUE(contains(refusal_of(approve(1, R"({"arguments":{"amount":"85"}})")), "do not fit refund"));
  approve(1, R"({"arguments":{"amount":85},"by":"Bo"})");
  crash();
  retry();
  EXPECT_EQ(refunds(), R"({"amount":85})");
  EXPECT_TRUE(contains(world.told["main:3"],
                       R"(edited the arguments before the call ran.","arguments":{"amount":85})"));
  const Json trail = journal("settle");
  EXPECT_EQ(trail.at("interrupts").at(0).at("arguments").at("amount"), 850);
  EXPECT_EQ(trail.at("interrupts").at(0).at("answer").at("arguments").at("amount"), 85);
  EXPECT_EQ(trail.at("effects").at(0).at("arguments").at("amount"), 85);
  clear();
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments").at("amount"), 85);
  approve(2, R"({"arguments":{"amount":85}})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Approvals, ARejectionStandsThroughRetriesRestartsAndEdits) {
  world.model_failures["main:3"].assign(2, {FailureClass::kPermanent, errors::kModelQuota, "no credit"});
  start(gated());
  reject(1);
  retry();
  crash();
  edit("approval: always", "approval: never");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Approvals, DoNotCoverWhatTheModelAsksForNext) {
  start(edited(gated(), "amount: 85", "amount: 40"));
  approve(1);
  edit("amount: 40", "amount: 400");
  clear();
  EXPECT_EQ(run_state(), "waiting");
  EXPECT_EQ(refunds(), R"({"amount":40})");
}

TEST_F(Approvals, CoverARetryButNotAnotherDestination) {
  world.next["refund"].assign(2, {.delivery = Delivery::kErrored});
  start(edited(gated(), "command: [refund]", "command: [refund, staging], on_error: fail"));
  approve(1);
  retry();
  EXPECT_EQ(world.calls("refund"), 2);
  edit("staging", "production");
  clear();
  EXPECT_EQ(inbox().at(0).at("id"), "r-i2");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Approvals, OfACallBesideALeftOverOneDoNotCoverAnotherDestination) {
  start(edited(edited(gated(), "approval: always", "timeout: 1m"), "command: [refund]",
               "command: [refund, staging], on_error: fail"));
  world.next["refund"] = {{.delivery = Delivery::kErrored}};
  edit("{amount: 85}", "{amount: 86}");
  clear();
  approve(1);
  ASSERT_EQ(world.calls("refund"), 2);

  edit("staging", "production");
  clear();
  EXPECT_EQ(world.calls("refund"), 2);
  ASSERT_EQ(inbox().size(), 1U);
  EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments").at("amount"), 85);
}

TEST_F(Approvals, AnEditStandsOverAFailedCallAndCoversOneDestination) {
  world.next["refund"].assign(2, {.delivery = Delivery::kErrored});
  start(edited(gated(), "command: [refund]", "command: [refund, a], on_error: fail"));
  approve(1);
  edit("[refund, a]", "[refund, b]");
  clear();
  approve(2, R"({"arguments":{"amount":8,"region":"eu"}})");
  EXPECT_TRUE(inbox().empty());
  edit("{amount: {}}", "{amount: {}}, additionalProperties: true");
  edit("[refund, b]", "[refund, '{{ default(args.region, 1) }}']");
  clear();
  EXPECT_EQ(refunds(), R"({"amount":85}{"amount":8,"region":"eu"})");
  EXPECT_EQ(run_state(), "waiting");
}

TEST_F(Approvals, OfEditedArgumentsCoverWhereThoseGo) {
  world.next["refund"] = {{.delivery = Delivery::kErrored}};
  start(edited(edited(gated(), "command: [refund]", "command: [refund, a], on_error: fail"), "{amount: {}}",
               "{amount: {}, region: {}}"));
  approve(1, R"({"arguments":{"amount":85,"region":"eu"}})");
  edit("[refund, a]", "[refund, '{{ args.region }}']");
  clear();
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Approvals, ACallThatIsAskedAboutWaitsThoughItsReasonIsGone) {
  for (const bool rejects : {false, true}) {
    start_over();
    start(kSupportDag);
    edit("{amount: 85}}]", "{amount: 1}}, {tool: refund, arguments: {amount: 999}}]");
    clear();
    if (rejects) {
      reject(2);
      retry(R"({"repeat_effects":true})");
    } else {
      approve(1, R"({"arguments":{"amount":85}})");
    }
    EXPECT_FALSE(contains(refunds(), "999"));
    EXPECT_EQ(run_state(), rejects ? "success" : "failed");
  }
}

TEST_F(Approvals, AnAnsweredTaskGoesOnThoughItsWhenHasTurnedFalse) {
  start(edited(three_refunds("depends_on: up, when: \"tasks.up.output == 'up#1'\""), "tasks:\n",
               "tasks:\n  up: {command: [up]}\n"));
  clear(R"({"task":"up"})");
  approve(1);
  EXPECT_EQ(refunds(), R"({"amount":1})");
  EXPECT_EQ(run_state(), "failed");
}

TEST_F(Approvals, ARunThatIsCancelledLeavesNoneInTheInbox) {
  world.next["slow"] = {{.takes = 5s}};
  start(gated("retries: 0") + "  slow: {command: [slow]}\n");
  post("runs/r/cancel");
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Approvals, RetryFindsATaskWhoseTimeRanOutUnseen) {
  start(gated("on_interrupt: wait, interrupt_timeout: 1h"));
  crash();
  pass(2h);
  retry();
  EXPECT_EQ(inbox().at(0).at("id"), "r-i2");
}

TEST_F(Approvals, AreSpentWithTheirCall) {
  start(gated());
  approve(1);
  clear(R"({"task":"settle","from_step":5,"repeat_effects":true})");
  EXPECT_EQ(run_state(), "waiting");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Approvals, AreSpentWithACallThatWasInDoubtWhenItWasCleared) {
  world.next["refund"] = {{.delivery = Delivery::kUnknown}};
  start(gated());
  approve(1);
  clear(R"({"task":"settle","from_step":5})");
  EXPECT_TRUE(contains(steps("settle"), "approval:superseded"));

  resolve_first("ran");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Approvals, ASecondAnswerIsToldOfTheFirst) {
  start(gated());
  reject(1, R"({"by":"Bo"})");
  EXPECT_TRUE(contains(refusal_of(approve(1)), "already closed as rejected by ana (Bo)"));
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Approvals, OnlyAnApproverMayAnswerWhateverNameIsGiven) {
  start(gated("on_interrupt: wait, approvers: [bo, cy]"));
  EXPECT_TRUE(contains(refusal_of(approve(1, R"({"by":"bo"})")), "ForbiddenError: ana is not among"));
  EXPECT_EQ(run_state(), "waiting");
}

TEST_F(Approvals, ATimeoutFailsTheTaskThroughARestartAndRetryAsksAgain) {
  serve();
  start(gated("on_interrupt: wait, interrupt_timeout: 1h, retries: 3, allow_failure: true"));
  restart_after(30min);
  pass(29min);
  EXPECT_EQ(run_state(), "waiting");
  pass(1min);
  EXPECT_TRUE(contains(error("settle"), "InterruptTimeoutError"));
  EXPECT_EQ(run_state(), "failed");
  EXPECT_TRUE(store->metadata_under("timer/")->empty());
  retry();
  approve(2);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.requests.size(), 3U);
}

TEST_F(Approvals, ATimeoutCanRejectAndALateAnswerIsRefusedWithoutADaemonToo) {
  start(gated("on_interrupt: wait, interrupt_timeout: 1h, on_interrupt_timeout: reject"));
  crash();
  pass(2h);
  EXPECT_TRUE(contains(refusal_of(approve(1)), "already closed as rejected by the engine"));
  EXPECT_TRUE(contains(world.told["main:3"], "nobody answered within 1h"));
  EXPECT_EQ(world.calls("refund"), 0);
}

TEST_F(Approvals, CancellingWithdrawsThemAndRetryAsksAgain) {
  start(gated());
  post("runs/r/cancel");
  EXPECT_EQ(run_state(), "cancelled");
  EXPECT_TRUE(inbox().empty());
  retry();
  approve(2);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Approvals, AnUnknownOutcomeWaitsTooAndOutlastsItsTimeout) {
  world.next["a"] = {{.delivery = Delivery::kUnknown}};
  serve();
  start("tasks: {a: {command: [a], effect: once, on_interrupt: wait, interrupt_timeout: 1h}}");
  clear();
  EXPECT_EQ(run_state(), "waiting");
  pass(1h);
  EXPECT_TRUE(contains(error("a"), "ToolOutcomeUnknownError"));
  resolve_first("ran");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("a"), 1);
}

TEST_F(Approvals, APlainTaskWhoseCallIsRejectedFails) {
  start("tasks: {a: {command: [a], effect: once, on_interrupt: wait}}");
  edit("[a]", "[a, more]");
  clear();
  EXPECT_TRUE(contains(refusal_of(approve(1, R"({"arguments":{}})")), "no arguments to edit"));
  reject(1);
  EXPECT_TRUE(contains(error("a"), "RejectedError"));
  edit("more", "other");
  clear();
  approve(2);
  EXPECT_EQ(task("a").at("output"), "a#2");
}

TEST_F(Approvals, InstancesWaitEachOnTheirOwn) {
  start(gated("on_interrupt: wait, for_each: [a, b]"));
  EXPECT_EQ(run_state(), "waiting");
  approve(2);
  EXPECT_EQ(task("settle").at("instance_counts"), json_of(R"({"waiting":1,"success":1})"));
  approve(1);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Approvals, ACrashAtAnyCommitLosesNoAnswerAndRunsNothingUnapproved) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 12; ++sync) {
      SCOPED_TRACE(sync);
      start_over();
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      for (int life = 0; life < 2; ++life) {
        start(three_refunds("on_interrupt: wait, retries: 1, retry_delay: 0"));
        approve(1);
        reject(2);
        approve(3);
        crash();
      }
      resume();
      while (!inbox().empty())
        resolve_first(contains(refunds(), to_json(inbox().at(0).at("arguments"))) ? "ran" : "not_ran");
      EXPECT_EQ(state("settle"), "success");
      EXPECT_EQ(world.calls("refund"), 2);
      EXPECT_FALSE(contains(refunds(), "2"));
    }
  }
}

}  // namespace
}  // namespace perdure
