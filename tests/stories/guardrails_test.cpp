#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class Guardrails : public Served {
 protected:
  static std::string guarded(const std::string& guardrails, std::string_view keys = "on_interrupt: wait") {
    return edited(edited(kSupportDag, "Be kind.,", "Be kind., guardrails: [" + guardrails + "],"),
                  "retries: 3", keys);
  }
  static constexpr const char* kAskOnInput =
      "{name: vip, stage: input, match: Order, action: require_approval}";
  static constexpr const char* kAskOnOutput =
      "{name: promise, stage: output, when: \"'Refund' in output\", action: require_approval, reason: It "
      "promises money.}";
};

TEST_F(Guardrails, ThoseThatPassAreStepsAndChangeNothing) {
  start(guarded("{name: a, stage: output, match: x}, {name: b, stage: input, when: length(input) > 99}"));
  EXPECT_EQ(task("settle").at("output"), "Refunded.");
  EXPECT_EQ(steps("settle"), "b:live main:live lookup:live main:live refund:live main:live a:live");
}

TEST_F(Guardrails, ABlockedInputReachesNoModelAndIsNotRetried) {
  start(guarded(R"({name: digits, stage: input, match: '\d+', reason: No numbers.})", "retries: 3"));
  EXPECT_EQ(error("settle"),
            "GuardrailBlockedError: guardrail digits (support) blocked the input: No numbers.");
  EXPECT_EQ(task("settle").at("attempts"), 1);
  retry();
  EXPECT_EQ(state("report"), "upstream_failed");
  EXPECT_TRUE(world.requests.empty());
  edit(R"(\d+)", "never");
  clear();
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Guardrails, ABlockedOutputIsAskedForAgainAndNothingElseIs) {
  start(guarded("{name: g, stage: output, match: Refunded}", "retries: 1, retry_delay: 0"));
  EXPECT_TRUE(contains(error("settle"), "GuardrailBlockedError: guardrail g (support) blocked the output"));
  EXPECT_EQ(task("settle").at("output"), nullptr);
  EXPECT_EQ(world.asked("main:3"), 2);
  EXPECT_EQ(world.asked("main:2"), 1);
  EXPECT_EQ(order(), "lookuprefund");
}

TEST_F(Guardrails, AnInputWaitsForApprovalThroughARestart) {
  start(guarded(kAskOnInput));
  EXPECT_EQ(run_state(), "waiting");
  const Json request = inbox().at(0);
  EXPECT_EQ(request.at("kind"), "guardrail");
  EXPECT_EQ(request.at("tool"), nullptr);
  EXPECT_EQ(request.at("guardrail"),
            json_of(R"({"name":"vip","stage":"input","reason":"it matches Order"})"));
  EXPECT_EQ(request.at("arguments"), json_of(R"({"input":"Order 17."})"));
  EXPECT_TRUE(world.requests.empty());
  crash();
  EXPECT_TRUE(contains(refusal_of(approve(1, R"({"arguments":{"input":"x"}})")), "cannot be edited"));
  EXPECT_TRUE(contains(refusal_of(resolve_first("ran")), "ConflictError"));
  approve(1);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Guardrails, AnApprovedOutputIsTheOneThatWasShown) {
  start(guarded(kAskOnOutput));
  EXPECT_EQ(task("settle").at("output"), nullptr);
  EXPECT_EQ(inbox().at(0).at("reason"), "It promises money.");
  EXPECT_EQ(world.calls("report"), 0);
  approve(1);
  EXPECT_EQ(task("settle").at("output"), "Refunded.");
  EXPECT_EQ(world.requests.size(), 3U);
}

TEST_F(Guardrails, ARejectionFailsTheTaskClosesItsOtherRequestsAndStandsThroughARetry) {
  start(guarded(std::string(kAskOnOutput) +
                ", {name: too, stage: output, match: R, action: require_approval}"));
  EXPECT_EQ(inbox().size(), 2U);
  reject(2, R"({"note":"Too soon."})");
  EXPECT_EQ(run_state(), "failed");
  EXPECT_TRUE(
      contains(error("settle"),
               "RejectedError: the output that guardrail too (support) held was rejected: Too soon."));
  EXPECT_TRUE(inbox().empty());
  retry();
  EXPECT_TRUE(contains(error("settle"), "perdure clear r settle --from-step 5"));
  EXPECT_TRUE(inbox().empty());
  EXPECT_EQ(world.requests.size(), 3U);
  clear(R"({"task":"settle","from_step":5})");
  EXPECT_EQ(world.asked("main:3"), 2);
  EXPECT_EQ(inbox().size(), 2U);
}

TEST_F(Guardrails, WithNobodyToAnswerTheTaskFailsFastAndAnAnswerReopensIt) {
  start(guarded(kAskOnOutput, "retries: 3"));
  EXPECT_TRUE(
      contains(error("settle"), "UnsupportedToolDeferralError: guardrail promise (support) needs approval"));
  EXPECT_EQ(task("settle").at("attempts"), 1);
  retry();
  EXPECT_EQ(world.asked("main:3"), 2);
  approve(2);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("main:3"), 2);
}

TEST_F(Guardrails, RejectingOneThatFailedFastLetsAllowFailureCoverIt) {
  start(guarded(kAskOnInput, "allow_failure: true"));
  EXPECT_EQ(run_state(), "failed");
  reject(1);
  EXPECT_TRUE(contains(error("settle"), "RejectedError"));
  EXPECT_EQ(state("report"), "success");
}

TEST_F(Guardrails, ATimeoutThatRejectsFailsTheTask) {
  start(guarded(kAskOnInput, "on_interrupt: wait, interrupt_timeout: 1h, on_interrupt_timeout: reject"));
  serve();
  pass(1h);
  EXPECT_TRUE(contains(error("settle"), "was rejected: nobody answered within 1h"));
  EXPECT_TRUE(world.requests.empty());
}

TEST_F(Guardrails, NobodyIsAskedAboutATextThatALaterOneBlocks) {
  start(guarded(std::string(kAskOnInput) + ", {name: no, stage: input, match: '17'}"));
  EXPECT_TRUE(contains(error("settle"), "GuardrailBlockedError"));
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Guardrails, OneThatCannotBeEvaluatedAsksEvenIfItBlocks) {
  start(guarded("{name: g, stage: output, when: output.amount > 1}"));
  EXPECT_TRUE(contains(json_text(inbox().at(0), "reason"), "could not be evaluated"));
}

TEST_F(Guardrails, SeeATypedOutput) {
  start(edited(guarded("{name: g, stage: output, when: output.amount > 1}", "output: json"), "Refunded.",
               R"('{"amount": 2}')"));
  EXPECT_TRUE(contains(error("settle"), "blocked the output: output.amount > 1"));
}

TEST_F(Guardrails, APatternSeesThroughTheEscapesOfJson) {
  start(edited(guarded(R"({name: g, stage: output, match: '\b4111\b'})", "output: json"), "Refunded.",
               R"('{"x": ["a\n4111"]}')"));
  EXPECT_TRUE(contains(error("settle"), "GuardrailBlockedError"));
}

TEST_F(Guardrails, AnErrorThatAnInnerAgentStopsOnIsCheckedToo) {
  world.next["note"] = {{.delivery = Delivery::kErrored, .output = "4111"}};
  start(edited(kTeamDag, "Search.,",
               "Search., stop_when: turns > 0, guardrails: [{name: o, stage: output, match: '4111'}],"));
  EXPECT_TRUE(contains(error("settle"), "GuardrailBlockedError"));
}

TEST_F(Guardrails, AnInnerAgentsInputIsItsCallersToWriteAgainUnlessItWasRejected) {
  const std::string asks = "guardrails: [{name: i, stage: input, match: ., action: require_approval}],";
  start(edited(edited(kTeamDag, "Search.,", "Search., " + asks), "model: filing,", "model: filing, " + asks));
  retry();
  EXPECT_EQ(world.asked("outer:1"), 2);
  EXPECT_EQ(world.calls("mail"), 1);
  start_over();
  start(edited(
      edited(edited(kTeamDag, "Search.,", "Search., " + asks), "model: filing,", "model: filing, " + asks),
      "prompt: Go.", "prompt: Go., on_interrupt: wait"));
  reject(2);
  retry();
  EXPECT_TRUE(contains(error("settle"), "RejectedError"));
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Guardrails, AddingOrDroppingOneCostsNoAnswer) {
  world.model_failures["main:3"] = {permanent({"E", ""}), permanent({"E", ""})};
  start(guarded("{name: a, stage: input, match: x}"));
  edit("{name: a", "{name: new, stage: input, match: y}, {name: a");
  clear();
  edit("{name: new, stage: input, match: y}, {name: a, stage: input, match: x}", "");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("main:1") + world.asked("main:2"), 2);
  EXPECT_FALSE(contains(steps("settle"), "new:replayed"));
}

TEST_F(Guardrails, AnApprovalDoesNotCoverAnotherText) {
  world.model_failures["main:1"] = {permanent({"E", ""})};
  start(guarded(kAskOnInput));
  approve(1);
  edit("Order 17.", "Order 18.");
  clear();
  EXPECT_EQ(inbox().at(0).at("arguments").at("input"), "Order 18.");
}

TEST_F(Guardrails, AnInnerAgentsHoldOnlyItsOwnCall) {
  world.next["mail"] = {{.takes = 1min}};
  start(edited(edited(edited(kTeamDag, "effect: idempotent", "parallel: true"), "Search.,",
                      "Search., guardrails: [{name: i, stage: input, match: a, action: require_approval}, "
                      "{name: o, stage: output, match: Found, action: require_approval}],"),
               "prompt: Go.", "prompt: Go., on_interrupt: wait"));
  EXPECT_EQ(inbox().at(0).at("agent"), "specialist");
  EXPECT_EQ(world.asked("filing:2"), 1);
  approve(1);
  EXPECT_EQ(world.asked("inner:3"), 1);
  pass(1min);
  EXPECT_EQ(world.asked("outer:2"), 0);
  approve(2);
  EXPECT_EQ(run_state(), "success");
  EXPECT_TRUE(contains(world.told["outer:2"], "Found."));
  EXPECT_EQ(world.requests.size(), 8U);
}

TEST_F(Guardrails, AnInnerAgentsBlockedOutputNeverReachesItsCaller) {
  start(edited(kTeamDag, "Search.,", "Search., guardrails: [{name: o, stage: output, match: Found}],"));
  retry();
  EXPECT_TRUE(contains(error("settle"), "guardrail o (specialist) blocked"));
  EXPECT_EQ(world.asked("inner:3"), 2);
  EXPECT_EQ(world.asked("outer:2"), 0);
  EXPECT_EQ(world.calls("note"), 1);
}

TEST_F(Guardrails, ACrashAtAnyCommitLetsNothingThroughUnapproved) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 12; ++sync) {
      SCOPED_TRACE(sync);
      start_over();
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      for (int life = 0; life < 2; ++life) {
        start(edited(guarded(std::string(kAskOnInput) + "," + kAskOnOutput), "timeout: 1m",
                     "effect: idempotent"));
        approve(1);
        crash();
      }
      ASSERT_EQ(inbox().size(), 1U);
      EXPECT_EQ(world.calls("report"), 0);
      approve(2);
      EXPECT_EQ(run_state(), "success");
    }
  }
}

}  // namespace
}  // namespace perdure
