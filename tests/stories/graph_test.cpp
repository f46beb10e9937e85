#include <fmt/core.h>

#include "tests/stories/story.hpp"

namespace perdure {
namespace {

using Graph = Story;

const World::Behaviour kExitsWithError{.delivery = Delivery::kErrored};

TEST_F(Graph, RetryRecomputesWhatWasSkippedBelow) {
  world.next["charge"] = {kExitsWithError};
  start(R"(tasks:
  charge: {command: [charge]}
  ship: {depends_on: charge, trigger_rule: all_done, when: "tasks.charge.state == 'success'", command: [ship]}
  tidy: {depends_on: charge, trigger_rule: all_done, command: [tidy]})");
  EXPECT_EQ(run_state(), "failed");
  EXPECT_EQ(state("ship"), "skipped");
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.calls("ship"), 1);
  EXPECT_EQ(world.calls("tidy"), 1);
}

TEST_F(Graph, RetryWorksWhileTheRunGoesOn) {
  world.next["a"] = {kExitsWithError};
  world.next["slow"] = {{.takes = 1h}};
  start("tasks: {a: {command: [a]}, b: {depends_on: a, command: [b]}, slow: {command: [slow]}}");
  retry();
  EXPECT_EQ(state("b"), "success");
  EXPECT_EQ(state("slow"), "running");
  EXPECT_EQ(world.calls("slow"), 1);
}

TEST_F(Graph, ClearTakesTheTasksThatItsFlagsName) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"task":"b"})", "b"},
      {R"({"task":"b","downstream":true})", "bcd"},
      {R"({"task":"b","upstream":true})", "ab"},
      {R"({"task":"b","downstream":true,"only_failed":true})", "d"},
      {R"({"only_failed":true})", "d"},
      {"{}", "abcd"}};
  for (const auto& [flags, expected] : cases) {
    start_over();
    world.next["d"] = {kExitsWithError};
    start(R"(tasks: {a: {command: [a]}, b: {command: [b], depends_on: a}, c: {command: [c], depends_on: b},
                     d: {command: [d], depends_on: c}})");
    world.received.clear();
    clear(flags);
    std::string ran;
    for (const World::Received& call : world.received) ran += call.tool;
    EXPECT_EQ(ran, expected) << flags;
  }
}

TEST_F(Graph, ATaskWaitsForAReopenedTaskThatItReadsFromFurtherUp) {
  start(R"(tasks:
  a: {command: [a]}
  b: {command: [b], depends_on: a}
  c: {command: [c], depends_on: b, when: "tasks.a.output == 'a#2'"})");
  clear(R"({"task":"a"})");
  EXPECT_EQ(state("c"), "success");
}

TEST_F(Graph, ClearBringsInTheNewTasksThatItNeeds) {
  start("tasks: {a: {command: [a]}, b: {command: [b]}}");
  write_dag(
      "tasks: {a: {command: [a], depends_on: n}, b: {command: [b2]}, n: {command: [n]}, m: {command: [m]}}");
  clear(R"({"task":"a"})");
  crash();
  EXPECT_EQ(state("n"), "success");
  EXPECT_EQ(task("m"), nullptr);
  EXPECT_EQ(world.calls("b2"), 0);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Graph, ClearRefusesToMixTwoVersionsIntoACycle) {
  start("tasks: {a: {command: [a]}, b: {command: [b], depends_on: a}}");
  write_dag("tasks: {a: {command: [a], depends_on: b}, b: {command: [b]}}");
  EXPECT_TRUE(contains(refusal_of(clear(R"({"task":"a"})")), "cycle"));
  clear();
  EXPECT_EQ(world.received.back().tool, "a");
}

TEST_F(Graph, AnAllowedFailureCountsAsASuccess) {
  world.next["a"] = {kExitsWithError};
  start("tasks: {a: {command: [a], allow_failure: true}, b: {value: '{{ tasks.a.output }}', depends_on: a}}");
  EXPECT_EQ(state("b"), "success");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Graph, AnInterruptIsNotAnAllowedFailure) {
  world.next["a"] = {{.delivery = Delivery::kUnknown}};
  start("tasks: {a: {command: [a], effect: once, allow_failure: true}, b: {command: [b], depends_on: a}}");
  EXPECT_EQ(state("b"), "upstream_failed");
  EXPECT_EQ(run_state(), "failed");
  resolve_first("ran");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Graph, APartialClearCannotDropAFailedTask) {
  world.next["build"] = {kExitsWithError};
  start("tasks: {build: {command: [build]}, ship: {command: [ship], depends_on: build}}");
  write_dag("tasks: {make: {command: [build]}, ship: {command: [ship], depends_on: make}}");
  EXPECT_TRUE(contains(refusal_of(clear(R"({"only_failed":true})")), "build is no longer in"));
  EXPECT_EQ(run_state(), "failed");
}

TEST_F(Graph, ATaskThatReturnsToTheFileRunsAgain) {
  start("tasks: {a: {command: [a]}, b: {value: 1}}");
  edit("a: {command: [a]}, ", "");
  clear();
  edit("b:", "a: {command: [a]}, b:");
  clear();
  EXPECT_EQ(task("a").at("output"), "a#2");
}

TEST_F(Graph, ClearWarnsThatTasksBelowKeepTheirDefinition) {
  world.next["a"] = {kExitsWithError};
  start("tasks: {a: {command: [a]}, b: {command: [old], depends_on: a}}");
  edit("[old]", "[new]");
  EXPECT_TRUE(contains(to_json(clear(R"({"task":"a"})").at("warnings")), "--downstream"));
  EXPECT_EQ(world.calls("old"), 1);
}

TEST_F(Graph, AConditionThatCannotBeEvaluatedFailsTheTask) {
  start("tasks: {a: {value: {}}, b: {command: [b], depends_on: a, when: tasks.a.output.ok, retries: 2}}");
  EXPECT_TRUE(contains(error("b"), "ExpressionError: when:"));
  EXPECT_EQ(run_state(), "failed");
}

TEST_F(Graph, OnlySoManyTasksRunAtOnceAndLongChainsFinish) {
  std::string dag = "tasks:\n  v0: {value: 0}\n";
  for (int i = 1; i <= 600; ++i) dag += fmt::format("  v{}: {{value: 0, depends_on: v{}}}\n", i, i - 1);
  for (std::size_t i = 0; i <= Limits::kActiveTasksPerRun; ++i) {
    dag += fmt::format("  w{}: {{command: [w], depends_on: v600}}\n", i);
    world.next["w"].push_back({.takes = 1min});
  }
  start(dag);
  EXPECT_EQ(world.calls("w"), Limits::kActiveTasksPerRun);
  pass(2min);
  EXPECT_EQ(run_state(), "success");
}

}  // namespace
}  // namespace perdure
