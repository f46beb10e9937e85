#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

class Stopping : public Story {
 protected:
  // Restarts, and answers each unknown outcome as the world knows it to be.
  void recover_truthfully() {
    crash();
    start(kTeamDag);
    while (!inbox().empty())
      resolve_first(world.calls(json_text(inbox().at(0), "tool")) > 0 ? "ran" : "not_ran");
  }

  void expect_each_effect_once() {
    EXPECT_EQ(run_state(), "success");
    for (const char* tool : {"note", "mail", "refund", "ship"}) EXPECT_EQ(world.calls(tool), 1) << tool;
    EXPECT_EQ(task("settle").at("usage").at("model_calls"), 8);  // Each answer was recorded once.
    EXPECT_TRUE(verify_chain("r", *store->read_all("r"), (*store->find("r"))->head));
  }
};

TEST_F(Stopping, ACrashAtAnyCommitRepeatsNoEffectAndNoRecordedAnswer) {
  start(kTeamDag);
  const int syncs = engine->committer.syncs;
  ASSERT_GT(syncs, 10);
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int first = 1; first <= syncs; ++first) {
      for (int second = 1; second <= 3; ++second) {
        SCOPED_TRACE(testing::Message() << "at syncs " << first << " and " << second);
        start_over();
        for (const int fatal : {first, second}) {
          crash();
          engine->committer.fatal_sync = fatal;
          engine->committer.death = death;
          start(kTeamDag);
        }
        recover_truthfully();
        expect_each_effect_once();
      }
    }
  }
}

TEST_F(Stopping, AfterAFailedWriteNothingLeaves) {
  engine->committer.fatal_sync = 4;  // The second answer, with the refund's intent.
  engine->committer.death = Death::kWriteFails;
  start(kSupportDag);
  pass(1h);
  EXPECT_TRUE(engine->fatal.has_value());
  EXPECT_EQ(world.calls("refund"), 0);
  EXPECT_EQ(world.requests.size(), 2U);
}

TEST_F(Stopping, AfterAFailedWriteAnOverdueTimerIsNotSetAgainAndAgain) {
  engine->committer.fatal_sync = 2;
  engine->committer.death = Death::kWriteFails;
  start(edited(kSupportDag, "retries: 3", "timeout: 1m"));
  bool went_on = false;
  engine->loop.at(engine->loop.now() + 2min, [&] { went_on = true; });
  pass(1h);
  EXPECT_TRUE(engine->fatal.has_value());
  EXPECT_TRUE(went_on);
}

TEST_F(Stopping, ADrainRecordsTheRunningCallAndTheAttemptGoesOnLater) {
  world.next["refund"] = {{.takes = 10s}};
  start(kSupportDag);
  engine->runtime.drain(false);
  pass(1min);
  EXPECT_EQ(world.asked("main:3"), 0);
  EXPECT_EQ(status().at("active"), false);
  crash();
  resume();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(task("settle").at("attempts"), 1);
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Stopping, ACallThatOutlastsTheGracePeriodIsKilled) {
  world.next["refund"] = {{.takes = 50s}};
  start(kSupportDag);
  engine->runtime.drain(false);
  pass(19s);
  EXPECT_EQ(state("settle"), "running");
  pass(2s);
  EXPECT_TRUE(contains(error("settle"), "ToolOutcomeUnknownError"));
}

TEST_F(Stopping, TheModelIsNotToldOfAReadThatAStopCutOff) {
  world.next["lookup"] = {{.takes = 50s}};
  start(kSupportDag);
  engine->runtime.drain(true);
  pass(1s);
  crash();
  resume();
  EXPECT_EQ(world.told["main:2"], R"(lookup{"order":17}#2|)");
}

TEST_F(Stopping, AnAttemptGoesOnThreeTimesWithoutProgressAndNoMore) {
  world.next["lookup"].assign(9, {.takes = 4min});
  start(edited(kSupportDag, "retries: 3", "retries: 0"));
  for (unsigned i = 0; i < Limits::kResumesWithoutProgress; ++i) {
    crash();
    resume();
    EXPECT_EQ(state("settle"), "running");
  }
  crash();
  resume();
  EXPECT_TRUE(contains(error("settle"), "WorkerLostError"));
  EXPECT_EQ(task("settle").at("attempts"), 1);
}

TEST_F(Stopping, TimeWithoutAnEngineDoesNotCountTowardATimeout) {
  world.next["lookup"] = {{.takes = 40s}};
  world.next["refund"] = {{.takes = 50s}};
  start(edited(kSupportDag, "retries: 3", "timeout: 1m"));
  pass(30s);
  engine->runtime.drain(false);
  pass(5h);
  crash();
  resume();
  pass(18s);
  EXPECT_EQ(state("settle"), "running");
  pass(2s);
  EXPECT_TRUE(contains(error("settle"), "timed out after 1m"));
}

TEST_F(Stopping, APlainTaskThatWasCutOffLosesItsAttempt) {
  world.next["a"] = {{.takes = 1h}};
  world.next["b"] = {{.takes = 1h}};
  start("tasks: {a: {command: [a]}, b: {command: [b], effect: once, retries: 2}}");
  crash();
  resume();
  EXPECT_TRUE(contains(error("a"), "WorkerLostError"));
  EXPECT_TRUE(contains(error("b"), "ToolOutcomeUnknownError"));
}

TEST_F(Stopping, ClearingARunningTaskWaitsForItsCall) {
  world.next["refund"] = {{.takes = 10s}};
  start(kSupportDag);
  edit("Order 17.", "Order 18.");
  EXPECT_EQ(clear(), nullptr);
  pass(10s);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(task("settle").at("attempts"), 2);
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(world.calls("report"), 1);
}

TEST_F(Stopping, ARefusedRequestDoesNotCarryACrashedRunOn) {
  world.next["lookup"] = {{.takes = 1min}};
  start(kSupportDag);
  crash();
  EXPECT_TRUE(contains(refusal_of(retry()), "perdure status r"));
  EXPECT_EQ(world.calls("lookup"), 1);
  EXPECT_EQ(engine->runtime.loaded("r"), nullptr);
}

}  // namespace
}  // namespace perdure
