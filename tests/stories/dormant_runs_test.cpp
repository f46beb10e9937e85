// A run that only waits for a far-off retry or poll leaves the daemon's memory, and nobody can tell.

#include "scheduler/host/restore.hpp"
#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kSlowRetryDag = "tasks: {t: {command: [a], retries: 1, retry_delay: 1h}}\n";

class DormantRuns : public Served {
 protected:
  void fail_once(std::string_view dag = kSlowRetryDag) {
    world.next["a"] = {{.delivery = Delivery::kErrored}};
    put("d", dag);
    serve();
    trigger("d", "r");
  }
  bool is_in_memory() const { return engine->runtime.loaded("r") != nullptr; }
  std::size_t entries() const { return store->metadata_under("timer/")->size(); }
  // For a retry that was due an hour after the story began.
  void expect_retry_on_time() {
    pass(*parse_timestamp("2026-03-01T01:00:00Z") - engine->loop.now());
    EXPECT_FALSE(is_in_memory());
    EXPECT_EQ(world.calls("a"), 1);
    pass(1s);
    EXPECT_EQ(world.calls("a"), 2);
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(entries(), 0U);
  }
};

struct HeldReply final : Responder {
  void send(ApiResponse response) override { state = json_text(json_of(response.body), "state"); }
  std::shared_ptr<EventStream> open_stream(std::function<void()> /*on_closed*/) override { return nullptr; }
  std::string state;
};

TEST_F(DormantRuns, AreShownAsRunningAndComeBackOnTime) {
  fail_once();
  EXPECT_FALSE(is_in_memory());
  EXPECT_EQ(run_state(), "running");
  EXPECT_EQ(status().at("active"), true);
  EXPECT_EQ(status().at("reason"), nullptr);
  EXPECT_EQ(peek("runs").at("runs").at(0).at("active"), true);
  EXPECT_TRUE(contains(json_text(task("t"), "reason"), "retries at 2026-03-01T01:00:00"));
  resume();
  expect_retry_on_time();
}

TEST_F(DormantRuns, AShortWaitStaysInMemoryAndOutOfTheIndex) {
  fail_once(edited(kSlowRetryDag, "1h", "45s"));
  EXPECT_TRUE(is_in_memory());
  EXPECT_EQ(entries(), 0U);
}

TEST_F(DormantRuns, WithoutADaemonTheRunStaysWithItsCommand) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start(kSlowRetryDag);
  EXPECT_TRUE(is_in_memory());
  pass(1h);
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(entries(), 0U);
}

TEST_F(DormantRuns, ComeBackAfterARestartAlsoWithoutAnEntryAsInFormat1) {
  for (const bool has_entry : {true, false}) {
    start_over();
    fail_once();
    const auto [name, text] = *store->metadata_under("timer/")->begin();
    if (!has_entry) {
      ASSERT_TRUE(store->commit(std::vector<Write>{SetMetadata{name, text, std::nullopt}}));
    }
    restart_after(10min);
    expect_retry_on_time();
  }
}

TEST_F(DormantRuns, ACrashAtAnyCommitLosesNoRetry) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 6; ++sync) {
      start_over();
      fail_once(edited(kSlowRetryDag, "retries: 1", "retries: 3"));
      world.next["a"] = {{.delivery = Delivery::kErrored}};
      engine->committer.fatal_sync = engine->committer.syncs + sync;
      engine->committer.death = death;
      pass(3h);
      restart_after(1min);
      pass(3h);
      EXPECT_EQ(run_state(), "success");
      EXPECT_EQ(entries(), 0U);
    }
  }
}

TEST_F(DormantRuns, KeepTheirPlaceUnderMaxActiveRunsAndInTheQueue) {
  fail_once(std::string("max_active_runs: 1\n") + kSlowRetryDag);
  restart_after(1min);
  trigger("d", "second");
  EXPECT_FALSE(is_in_memory());
  EXPECT_TRUE(contains(json_text(peek("runs/second"), "reason"), "max_active_runs"));
  engine->service.queue_size = 2;
  EXPECT_TRUE(contains(refusal_of(post("runs", R"({"dag":"d"})")), "QueueFullError"));
  pass(1h);
  EXPECT_EQ(store->count("d")->at(RunState::kSuccess), 2U);
}

TEST_F(DormantRuns, AreStoppedByTheirDagsTimeout) {
  fail_once(std::string("timeout: 10m\n") + kSlowRetryDag);
  pass(10min - 2s);
  EXPECT_FALSE(is_in_memory());
  EXPECT_EQ(run_state(), "running");
  pass(2s);
  EXPECT_EQ(run_state(), "failed");
  EXPECT_EQ(entries(), 0U);
}

TEST_F(DormantRuns, APollLeavesMemoryBetweenItsTries) {
  fail_once("tasks: {t: {command: [a], poll: 5m, timeout: 12m}}");
  world.next["a"].assign(9, {.delivery = Delivery::kErrored});
  for (const int tries : {1, 2, 3}) {
    EXPECT_FALSE(is_in_memory());
    EXPECT_EQ(world.calls("a"), tries);
    pass(5min);
  }
  EXPECT_TRUE(contains(error("t"), "timed out after 12m"));
  EXPECT_EQ(entries(), 0U);
}

TEST_F(DormantRuns, AnInterruptOfAnotherTaskExpiresOnTime) {
  fail_once(R"(
models: {main: {api: scripted, answers: [{calls: [{tool: refund, arguments: {}}]}, Refunded.]}}
tools: {refund: {command: [refund], approval: always}}
agents: {support: {model: main, tools: [refund]}}
tasks:
  settle: {agent: support, prompt: Go., on_interrupt: wait, interrupt_timeout: 10m, on_interrupt_timeout: reject}
  t: {command: [a], retries: 1, retry_delay: 1h})");
  EXPECT_FALSE(is_in_memory());
  pass(10min);
  EXPECT_EQ(state("settle"), "success");
  expect_retry_on_time();
}

TEST_F(DormantRuns, CancelClearAndMarkEndTheWaitAndFreeThePlace) {
  for (const auto& [path, body, ending] :
       {std::tuple("runs/r/cancel", "{}", "cancelled"), std::tuple("runs/r/clear", "{}", "success"),
        std::tuple("runs/r/tasks/t/mark", R"({"state":"failed"})", "failed")}) {
    start_over();
    fail_once();
    EXPECT_EQ(refusal_of(post(path, body)), "");
    EXPECT_EQ(run_state(), ending);
    EXPECT_EQ(entries(), 0U);
    EXPECT_EQ(engine->runtime.dispatcher().unfinished_runs(), 0U);
  }
}

TEST_F(DormantRuns, ARestoredOneWaitsForResumeAndThenForItsTime) {
  for (const Duration delay : {Duration(10min), Duration(2h)}) {
    start_over();
    fail_once();
    crash();
    ASSERT_TRUE(hold_store(*store, engine->loop.now(), {"ops", engine->loop.now()}));
    restart_after({});
    pass(delay);
    EXPECT_EQ(world.calls("a"), 1);
    resume();
    if (delay < 1h) expect_retry_on_time();
    EXPECT_EQ(run_state(), "success");
    EXPECT_EQ(entries(), 0U);
  }
}

TEST_F(DormantRuns, AClientThatWaitsIsAnsweredAtTheEndOrWhenTheDaemonStops) {
  for (const bool stops : {false, true}) {
    start_over();
    fail_once();
    const auto reply = std::make_shared<HeldReply>();
    engine->router.handle(
        {.method = "GET", .path = {"api", "v1", "runs", "r"}, .query = {{"wait", "1h"}}, .local_user = "ana"},
        reply);
    bool is_idle = false;
    engine->runtime.when_idle([&] { is_idle = true; });
    pass(30min);
    EXPECT_EQ(reply->state, "");
    EXPECT_FALSE(is_idle);
    if (stops) engine->runtime.drain(false);
    pass(stops ? Duration(1s) : Duration(30min));
    EXPECT_EQ(reply->state, stops ? "running" : "success");
    EXPECT_TRUE(is_idle);
  }
}

}  // namespace
}  // namespace perdure
