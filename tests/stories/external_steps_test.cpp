// Steps that a task's process takes by itself, outside any conversation.

#include "tests/stories/external_story.hpp"

namespace perdure {
namespace {

using ExternalCalls = ExternalStory;

TEST_F(ExternalCalls, EqualCallsReplayInTurnAndOthersInAnyOrder) {
  start_job();
  call(refund(17));
  call(intent("mail", 17));
  call(refund(17));
  fail_and_retry();

  EXPECT_EQ(result_of(call(intent("mail", 17))), "result2");
  EXPECT_EQ(result_of(call(refund(17))), "result1");
  EXPECT_EQ(result_of(call(refund(17))), "result3");
  exit_with(0);

  EXPECT_EQ(effects, "refund17 mail17 refund17");
  EXPECT_EQ(state("job"), "success");
}

TEST_F(ExternalCalls, CallsThatDifferOnlyInTheirKeysKeepTheirOwnResults) {
  start_job();
  call(refund(17, R"(, "key": "a")"));
  call(refund(17, R"(, "key": "b")"));
  fail_and_retry();

  EXPECT_EQ(result_of(call(refund(17, R"(, "key": "b")"))), "result2");
  EXPECT_EQ(steps("job"), "job:live refund:replayed refund:replayed job:live");
}

TEST_F(ExternalCalls, AChangedCallNeedsApproval) {
  start_job();
  call(refund(17));
  fail_and_retry();

  EXPECT_EQ(verdict_of(call(refund(18))), "wait");
  exit_with(1);
  EXPECT_EQ(to_json(inbox().at(0).at("earlier_call").at("arguments")), R"({"order":17})");
  approve(1);
  call(refund(18));

  EXPECT_EQ(effects, "refund17 refund18");
}

TEST_F(ExternalCalls, APatientCallGoesOnceTheRecordedOneHasCome) {
  start_job();
  call(refund(17));
  fail_and_retry();

  EXPECT_EQ(verdict_of(call(refund(18, R"(, "patient": true)"))), "later");
  call(refund(17));
  call(refund(18, R"(, "patient": true)"));

  EXPECT_EQ(effects, "refund17 refund18");
  EXPECT_EQ(questions(), "");
}

TEST_F(ExternalCalls, CallsThatOneProcessBeganAreNotFormsOfEachOther) {
  start_job();
  call(refund(17));
  finish(begin(refund(18)), R"({"outcome": "not_sent"})");
  fail_and_retry();

  call(refund(18));
  call(refund(17));

  EXPECT_EQ(effects, "refund17 refund18");
}

TEST_F(ExternalCalls, EqualCallsInDifferentContextsNeedApproval) {
  start_job();
  call(refund(17, R"(, "context": "a")"));

  EXPECT_EQ(verdict_of(call(refund(17, R"(, "context": "b")"))), "wait");
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalCalls, ASuccessSupersedesWhatItDidNotAskFor) {
  start_job();
  call(refund(17));
  call(intent("mail", 17));
  fail_and_retry();
  call(intent("mail", 17));
  exit_with(0);

  EXPECT_EQ(steps("job"), "job:live refund:superseded mail:replayed job:live");
  EXPECT_EQ(journal("job").at("effects").at(0).at("left_over"), true);
}

TEST_F(ExternalCalls, AFailureWithoutProofReplaysUntilItsStepIsCleared) {
  start_job();
  call(refund(17), kExitCode1);
  fail_and_retry();

  EXPECT_EQ(result_of(call(refund(17))), "broke");
  EXPECT_EQ(effects, "refund17");
  exit_with(1);
  clear(R"({"task": "job", "from_step": 2})");
  call(refund(17));
  EXPECT_EQ(effects, "refund17 refund17");
}

TEST_F(ExternalCalls, ACallThatNeverLeftDoesNotHideAnEqualOneThatMayHaveActed) {
  start_job();
  const Json unsent = begin(refund(17));
  call(refund(17), kExitCode1);
  finish(unsent, R"({"outcome": "errored", "saw": [{"connection": "refused"}]})");
  fail_and_retry();

  EXPECT_EQ(verdict_of(call(refund(17))), "wait");
  EXPECT_EQ(effects, "refund17");
  EXPECT_EQ(questions(), "approval:17");
}

TEST_F(ExternalCalls, TheLeastCertainObservationDecides) {
  start_job();
  call(refund(17), R"({"outcome": "errored", "saw": [{"http_status": 404}]})");
  call(refund(17), R"({"outcome": "errored", "saw": [{"connection": "lost"}, {"http_status": 404}]})");

  EXPECT_EQ(effects, "refund17 refund17");
  EXPECT_EQ(questions(), "outcome_unknown:17");
}

TEST_F(ExternalCalls, AFailedCallIsNotSentAgainOnTheApprovalThatItUsed) {
  start_job(", on_interrupt: wait");
  call(refund(17, kNeedsApproval));
  exit_with(1);
  approve(1);
  call(refund(17, kNeedsApproval), kExitCode1);
  fail_and_retry();

  // The new call is taken for a changed form of the failed one, whose error then no longer replays.
  call(refund(18));
  call(refund(17, kNeedsApproval));

  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalCalls, AnIdempotentCallInDoubtIsResentTwiceAnAttemptUnderOneKey) {
  constexpr const char* kLost = R"({"outcome": "errored", "saw": [{"connection": "lost"}]})";
  start_job();
  const Json first = begin(refund(17, R"(, "effect": "idempotent")"));
  const Json second = finish(first, kLost);
  const Json third = finish(second, kLost);
  EXPECT_EQ(verdict_of(finish(third, kLost)), "wait");
  exit_with(0);
  EXPECT_EQ(state("job"), "failed");
  retry();

  for (const Json& resend : {second, third, begin(refund(17, R"(, "effect": "idempotent")"))})
    EXPECT_EQ(resend.at("idempotency_key"), first.at("idempotency_key"));
}

TEST_F(ExternalCalls, ACallWaitsForTheOneThatHasItsKeyAndTakesItsResult) {
  start_job();
  const Json first = begin(refund(17, R"(, "key": "17")"));
  const Exchange second = request("", refund(17, R"(, "key": "17")"));
  pass(1min);
  EXPECT_TRUE(second.reply->is_null());
  finish(first, R"({"outcome": "succeeded", "result": "refunded"})");

  EXPECT_EQ(verdict_of(*second.reply), "replay");
  EXPECT_EQ(result_of(*second.reply), "refunded");
}

using ExternalDeaths = ExternalStory;

TEST_F(ExternalDeaths, ATimeoutLeavesAnOpenCallUnknownUntilItIsResolved) {
  start_job(", timeout: 1m, retries: 3");
  begin(refund(17));
  pass(10min);

  EXPECT_TRUE(world.processes.back().was_killed);
  EXPECT_EQ(world.processes.size(), 1U);
  EXPECT_EQ(questions(), "outcome_unknown:17");
  resolve_first("ran");
  EXPECT_EQ(verdict_of(call(refund(17))), "replay");
}

TEST_F(ExternalDeaths, AProcessThatExitsWithACallOpenDoesNotSucceed) {
  start_job();
  begin(refund(17, R"(, "effect": "idempotent")"));
  exit_with(0);

  EXPECT_TRUE(contains(error("job"), "WorkerLostError"));
}

TEST_F(ExternalDeaths, AHeldCallIsUnknownOnceItsConnectionCloses) {
  start_job();
  const Exchange hold = request(fmt::format("/{}/hold", number_of(begin(refund(17)))), "");
  hold.connection->hang_up();

  EXPECT_EQ(questions(), "outcome_unknown:17");
  EXPECT_EQ(verdict_of(call(intent("mail", 17))), "wait");
}

TEST_F(ExternalDeaths, AProcessThatOutlivesItsAttemptIsRefused) {
  start_job();
  const std::string stale = world.processes.back().token;
  fail_and_retry();
  const Json go = begin(refund(17));

  const std::string finishing = fmt::format("api/v1/steps/{}/finish", number_of(go));
  for (const Exchange& late :
       {send_as(stale, "api/v1/steps", refund(18)), send_as(stale, finishing, R"({"outcome": "not_sent"})")})
    EXPECT_TRUE(contains(refusal_of(*late.reply), "PERDURE_STEP_TOKEN"));
  EXPECT_EQ(steps("job"), "job:live job:live refund:live");
}

TEST_F(ExternalDeaths, NoCrashOfTheEngineRepeatsOrLosesACall) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (const int commit : {1, 2}) {
      SCOPED_TRACE(fmt::format("death {} at commit {}", static_cast<int>(death), commit));
      start_job_afresh();
      engine->committer.fatal_sync = engine->committer.syncs + commit;
      engine->committer.death = death;
      EXPECT_TRUE(call(refund(17)).is_null());
      restart_engine();
      resume();
      if (inbox().empty()) {
        retry();
      } else {
        resolve_first(effects.empty() ? "not_ran" : "ran");
      }
      call(refund(17));
      exit_with(0);

      EXPECT_EQ(effects, "refund17");
      EXPECT_EQ(state("job"), "success");
    }
  }
}

using ExternalApprovals = ExternalStory;

TEST_F(ExternalApprovals, UnderFailTheTaskFailsWhateverItsExitCodeAndRetries) {
  start_job(", retries: 3");
  EXPECT_TRUE(contains(refusal_of(call(refund(17, kNeedsApproval))), "UnsupportedToolDeferralError"));
  exit_with(0);
  pass(1h);

  EXPECT_TRUE(contains(error("job"), "UnsupportedToolDeferralError"));
  EXPECT_EQ(world.processes.size(), 1U);
  EXPECT_EQ(effects, "");
}

TEST_F(ExternalApprovals, UnderWaitTheProcessStartsAgainInTheSameAttempt) {
  start_job(", on_interrupt: wait");
  const std::string editable = refund(17, R"(, "approval": "always", "parameters": {"type": "object"})");
  EXPECT_EQ(call(editable), json_of(R"({"verdict": "wait", "error": null})"));
  exit_with(0);
  EXPECT_EQ(state("job"), "waiting");

  approve(1, R"({"arguments": {"order": 18}})");
  call(editable);
  exit_with(0);

  EXPECT_EQ(effects, "refund18");
  EXPECT_EQ(state("job"), "success");
  EXPECT_EQ(task("job").at("attempts"), 1);
}

TEST_F(ExternalApprovals, AnAnswerBeforeTheProcessHasEndedStartsItAgain) {
  start_job(", on_interrupt: wait");
  call(refund(17, kNeedsApproval));
  approve(1);
  exit_with(0);

  ASSERT_EQ(world.processes.size(), 2U);
  call(refund(17, kNeedsApproval));
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalApprovals, AnEqualStepThatTakesTheApprovalDoesNotLetAStoppedProcessSucceed) {
  start_job(", on_interrupt: wait");
  call(refund(17, kNeedsApproval));
  approve(1);
  call(refund(17, kNeedsApproval));
  exit_with(0);

  ASSERT_EQ(world.processes.size(), 2U);
  EXPECT_EQ(result_of(call(refund(17, kNeedsApproval))), "result1");
  EXPECT_EQ(verdict_of(call(refund(17, kNeedsApproval))), "wait");
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalApprovals, AnEqualStepThatTakesTheApprovalDoesNotLetAStoppedProcessGoOn) {
  start_job(", on_interrupt: wait");
  call(refund(17, kNeedsApproval));
  approve(1);
  call(refund(17, kNeedsApproval));

  EXPECT_EQ(verdict_of(call(intent("mail", 17))), "wait");
  EXPECT_EQ(effects, "refund17");
}

TEST_F(ExternalApprovals, AProcessThatGoesOnGetsNoNewStepAndIsKilled) {
  start_job(", on_interrupt: wait");
  call(refund(17, kNeedsApproval));
  call(intent("mail", 17));
  pass(1min);

  EXPECT_EQ(effects, "");
  EXPECT_TRUE(world.processes.back().was_killed);
  EXPECT_EQ(state("job"), "waiting");
}

TEST_F(ExternalApprovals, AnApprovalDoesNotCoverAnotherKey) {
  start_job(", on_interrupt: wait");
  call(refund(17, in(answer("go", {17}), 1) + kNeedsApproval + R"(, "key": "a")"));
  exit_with(1);
  approve(1);

  EXPECT_EQ(verdict_of(call(refund(17, in(answer("go"), 1) + kNeedsApproval + R"(, "key": "b")"))), "wait");
}

TEST_F(ExternalApprovals, AOnceTaskThatStoppedAtAStepIsItselfInDoubt) {
  start_job(", on_interrupt: wait, effect: once");
  call(refund(17, kNeedsApproval));
  exit_with(0);
  approve(1);

  EXPECT_EQ(questions(), "outcome_unknown:job");
  EXPECT_EQ(world.processes.size(), 1U);
}

}  // namespace
}  // namespace perdure
