#include "tests/stories/served.hpp"

namespace perdure {
namespace {

using Slots = Served;

TEST_F(Slots, APoolServesPriorityFirstAndThenTheOlderRun) {
  put("d", R"(
defaults: {pool: p}
tasks:
  low: {command: [l], stdin: "{{ run.id }}"}
  high: {command: [h], stdin: "{{ run.id }}", priority: 5})");
  serve();
  post("pools/p", R"({"size":0})");
  trigger("d", "r");
  trigger("d", "later");
  EXPECT_TRUE(contains(json_text(task("high"), "reason"), "pool p"));
  EXPECT_EQ(peek("pools").at("pools").at(0).at("queued"), 4);
  post("pools/p", R"({"size":1})");
  EXPECT_EQ(order(), "hhll");
  EXPECT_EQ(world.received.at(0).input, "r");
  EXPECT_EQ(world.received.at(2).input, "r");
}

TEST_F(Slots, OneLargeRunDoesNotStarveAnotherDag) {
  put("big", "tasks: {t: {command: [b], pool: p, for_each: [1, 2, 3, 4, 5]}}");
  put("small", "tasks: {t: {command: [s], pool: p, for_each: [1, 2]}}");
  serve();
  post("pools/p", R"({"size":0})");
  trigger("big", "r");
  trigger("small", "s");
  post("pools/p", R"({"size":1})");
  EXPECT_EQ(order(), "bsbsbbb");
}

TEST_F(Slots, APoolsSizeSurvivesARestart) {
  world.next["a"].assign(9, {.takes = 1h});
  put("d", "tasks: {t: {command: [a], pool: p, for_each: [1, 2, 3, 4]}}");
  post("pools/p", R"({"size":3})");
  restart_after(1s);
  trigger("d", "r");
  EXPECT_EQ(world.calls("a"), 3);
}

TEST_F(Slots, MaxActiveTasksCountsAcrossRunsAndFollowsTheFile) {
  world.next["a"].assign(9, {.takes = 1h});
  put("d", "max_active_tasks: 3\ntasks: {t: {command: [a], for_each: [1, 2]}}");
  serve();
  trigger("d", "first");
  trigger("d", "r");
  EXPECT_EQ(world.calls("a"), 3);
  EXPECT_TRUE(contains(json_text(task("t[2]"), "reason"), "max_active_tasks"));
  put("d", "max_active_tasks: 40\ntasks: {t: {command: [a], for_each: [1, 2]}}");
  EXPECT_EQ(world.calls("a"), 4);
}

TEST_F(Slots, RunsBeyondMaxActiveRunsWaitTheirTurn) {
  world.next["a"].assign(9, {.takes = 1h});
  put("d", "max_active_runs: 1\ntimeout: 90m\ntasks: {t: {command: [a], stdin: '{{ run.id }}'}}");
  serve();
  for (const char* id : {"first", "r", "third"}) trigger("d", id);
  EXPECT_EQ(run_state(), "queued");
  EXPECT_TRUE(contains(json_text(status(), "reason"), "max_active_runs"));
  pass(1h);
  EXPECT_EQ(world.received.back().input, "r");
  pass(2h);
  EXPECT_EQ(store->count("d")->at(RunState::kSuccess), 3U);  // Time in the queue is not the run's.
}

TEST_F(Slots, ABackfillAtItsOwnLimitDoesNotKeepOtherRunsOut) {
  world.next["a"].assign(9, {.takes = 1h});
  put("d", "schedule: '@daily'\ntasks: {t: {command: [a]}}");
  serve();
  post("dags/d/backfill", R"({"from":"2026-02-01","to":"2026-02-05","max_active_runs":2})");
  EXPECT_EQ(world.calls("a"), 2);
  trigger("d", "r");
  EXPECT_EQ(world.calls("a"), 3);
}

TEST_F(Slots, ATaskThatBacksOffOrWaitsToPollHoldsNone) {
  world.next["r"] = {{.delivery = Delivery::kErrored}};
  world.next["p"] = {{.delivery = Delivery::kErrored}};
  start(R"(
defaults: {pool: one}
tasks: {a: {command: [r], retries: 1, retry_delay: 1h}, b: {command: [p], poll: 2h}, c: {command: [c]}})");
  EXPECT_EQ(order(), "rpc");
}

TEST_F(Slots, AFullQueueRefusesNewRunsButNotKnownOnesOrTicks) {
  world.next["a"].assign(9, {.takes = 3h});
  put("d", "schedule: '@hourly'\ntasks: {t: {command: [a]}}");
  serve();
  engine->service.queue_size = 1;
  trigger("d", "r");
  EXPECT_TRUE(contains(refusal_of(post("runs", R"({"dag":"d"})")), "QueueFullError"));
  trigger("d", "r");
  pass(1h);
  EXPECT_EQ(world.calls("a"), 2);
}

}  // namespace
}  // namespace perdure
