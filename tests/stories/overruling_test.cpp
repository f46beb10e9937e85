#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

using Cancelling = Story;
using Marking = Story;
using Polling = Story;

TEST_F(Cancelling, RecordsTheRunningCallAndRetryGoesOnFromThere) {
  world.next["refund"] = {{.takes = 10s}};
  start(kSupportDag);
  post("runs/r/cancel");
  EXPECT_EQ(run_state(), "running");
  EXPECT_TRUE(contains(refusal_of(retry()), "still stopping"));
  pass(10s);
  EXPECT_EQ(run_state(), "cancelled");
  EXPECT_EQ(state("report"), "cancelled");
  EXPECT_EQ(world.asked("main:3"), 0);
  retry(R"({"task":"settle"})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Cancelling, SurvivesACrashAndResolvingDoesNotUndoIt) {
  world.next["refund"] = {{.takes = 50s}};
  start(kSupportDag);
  post("runs/r/cancel");
  crash();
  resume();
  EXPECT_EQ(run_state(), "cancelled");
  resolve_first("ran");
  EXPECT_EQ(run_state(), "cancelled");
  EXPECT_EQ(world.asked("main:3"), 0);
}

TEST_F(Cancelling, IsNoSuccessThoughTheLastTaskFinishes) {
  world.next["a"] = {{.takes = 5s}};
  start("tasks: {a: {command: [a]}}");
  post("runs/r/cancel");
  pass(5s);
  EXPECT_EQ(state("a"), "success");
  EXPECT_EQ(run_state(), "cancelled");
}

TEST_F(Cancelling, TakesInstancesAndTimersWithIt) {
  world.next["a"] = {{.delivery = Delivery::kErrored}, {.takes = 1h}};
  start("tasks: {t: {command: [a], for_each: [1, 2, 3], pool: one, retries: 1, retry_delay: 1m}}");
  post("runs/r/cancel");
  pass(2h);
  EXPECT_EQ(task("t").at("instance_counts"), json_of(R"({"cancelled":3})"));
  EXPECT_EQ(world.calls("a"), 2);
  retry();
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Cancelling, ADagsTimeoutFailsTheRunAndRetryRenewsIt) {
  world.next["a"] = {{.takes = 2h}, {.takes = 50min}};
  start(
      "timeout: 1h\ntasks: {a: {command: [a], retries: 5}, b: {command: [b], depends_on: a, trigger_rule: "
      "all_done}}");
  pass(1h);
  EXPECT_EQ(run_state(), "failed");
  EXPECT_EQ(status().at("failure").at("type"), "TimeoutError");
  EXPECT_EQ(world.calls("b"), 0);
  retry();
  pass(51min);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Cancelling, ARunThatIsOverdueAtARestartStartsNothing) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start("timeout: 1h\ntasks: {a: {command: [a], retries: 1, retry_delay: 1m}}");
  crash();
  pass(2h);
  resume();
  EXPECT_EQ(run_state(), "failed");
  EXPECT_EQ(world.calls("a"), 1);
}

TEST_F(Marking, ASuccessWithdrawsTheApprovalAndLetsTheTasksBelowRun) {
  start(edited(kSupportDag, "timeout: 1m", "approval: always"));
  post("runs/r/tasks/settle/mark", R"({"state":"success","output":"By hand.","note":"ticket 9"})");
  EXPECT_EQ(task("settle").at("reason"), "marked by ana: ticket 9");
  EXPECT_EQ(world.received.back().input, "By hand.");
  EXPECT_EQ(run_state(), "success");
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Marking, ASuccessNeedsTheOutputThatAnotherTaskReads) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start("tasks: {a: {command: [a]}, b: {value: 'pay {{ tasks.a.output }}', depends_on: a}}");
  EXPECT_TRUE(contains(refusal_of(post("runs/r/tasks/a/mark", R"({"state":"success"})")), "b reads task a"));
  EXPECT_EQ(state("a"), "failed");
  post("runs/r/tasks/a/mark", R"({"state":"success","output":"5"})");
  EXPECT_EQ(task("b").at("output"), "pay 5");
}

TEST_F(Marking, CannotHideAnUnknownOutcome) {
  world.next["refund"] = {{.takes = 50s}};
  start(kSupportDag);
  post("runs/r/tasks/settle/mark", R"({"state":"success","output":"By hand."})");
  pass(1min);
  EXPECT_TRUE(contains(error("settle"), "ToolOutcomeUnknownError"));
  EXPECT_TRUE(contains(refusal_of(post("runs/r/tasks/settle/mark", R"({"state":"skipped"})")), "unknown"));
}

TEST_F(Marking, AnInstanceStaysAsMarkedWhenItsSiblingIsRetried) {
  world.next["a"].assign(2, {.delivery = Delivery::kErrored});
  start("tasks: {t: {command: [a], for_each: [1, 2]}}");
  post("runs/r/tasks/t[1]/mark", R"({"state":"skipped"})");
  EXPECT_EQ(run_state(), "failed");
  retry();
  EXPECT_EQ(task("t").at("output"), json_of(R"([null,"a#3"])"));
}

TEST_F(Marking, OrRetryingOneInstanceLeavesItsCancelledSiblingsAlone) {
  world.next["a"] = {{.takes = 5s}};
  start("tasks: {t: {command: [a], for_each: [1, 2, 3, 4], pool: one}, z: {command: [z], depends_on: t}}");
  post("runs/r/cancel");
  pass(5s);
  post("runs/r/tasks/t[2]/mark", R"({"state":"skipped"})");
  retry(R"({"task":"t[3]"})");
  EXPECT_EQ(world.received.size(), 2U);
  EXPECT_EQ(run_state(), "cancelled");
}

TEST_F(Marking, AForEachTaskGetsTheStateThatWasAskedFor) {
  world.next["a"] = {{}, {.delivery = Delivery::kErrored}};
  world.next["up"] = {{}, {.delivery = Delivery::kErrored}};
  start(
      "tasks: {up: {command: [up]}, t: {command: [a], for_each: [1, 2], depends_on: up}, z: {value: 1, "
      "depends_on: t}}");
  post("runs/r/tasks/t/mark", R"({"state":"skipped"})");
  EXPECT_EQ(state("z"), "skipped");
  clear();
  post("runs/r/tasks/t/mark", R"({"state":"success"})");
  EXPECT_EQ(state("z"), "success");
}

TEST_F(Marking, OneTaskLeavesARunThatTimedOutFailed) {
  world.next["a"] = {{.takes = 2h}};
  start("timeout: 1h\ntasks: {a: {command: [a]}, b: {command: [b], depends_on: a}}");
  pass(1h);
  post("runs/r/tasks/b/mark", R"({"state":"skipped"})");
  EXPECT_EQ(run_state(), "failed");
}

TEST_F(Marking, AFailureTurnsASuccessfulRunAround) {
  start("tasks: {a: {command: [a]}}");
  post("runs/r/tasks/a/mark", R"({"state":"failed"})");
  EXPECT_EQ(run_state(), "failed");
  retry();
  EXPECT_EQ(task("a").at("output"), "a#2");
}

TEST_F(Polling, RepeatsInOneAttemptThroughARestart) {
  world.next["a"].assign(3, {.delivery = Delivery::kErrored});
  start("tasks: {a: {command: [a], poll: 5m, timeout: 1h}}");
  crash();
  resume();
  pass(14min);
  EXPECT_EQ(world.calls("a"), 3);
  EXPECT_TRUE(contains(json_text(task("a"), "reason"), "polls again at"));
  pass(1min);
  EXPECT_EQ(state("a"), "success");
  EXPECT_EQ(task("a").at("attempts"), 1);
}

TEST_F(Polling, EndsAtTheTimeout) {
  world.next["a"].assign(99, {.delivery = Delivery::kErrored});
  start("tasks: {a: {command: [a], poll: 25m, timeout: 1h}}");
  pass(59min);
  EXPECT_EQ(state("a"), "up_for_retry");
  pass(1min);
  EXPECT_TRUE(contains(error("a"), "TimeoutError: timed out after 1h"));
  EXPECT_EQ(world.calls("a"), 3);
}

}  // namespace
}  // namespace perdure
