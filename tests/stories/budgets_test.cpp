#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

// Each answer takes 10 tokens in and 2 out, which cost 0.014.
class Budgets : public Served {
 protected:
  static std::string limited(const std::string& limits) {
    std::string answers;
    for (int turn = 0; turn < 9; ++turn) answers += "{calls: [{tool: lookup, arguments: {}}]}, ";
    return "models: {main: {api: scripted, price: {input: 1000, output: 2000}, answers: [" + answers +
           "Done.]}}\n"
           "tools: {lookup: {command: [lookup], effect: read}}\n"
           "agents: {support: {model: main, tools: [lookup]}}\n"
           "tasks: {settle: {agent: support, prompt: Go., retries: 3, retry_delay: 0, limits: {" +
           limits + "}}}";
  }
};

TEST_F(Budgets, WhatIsLeftAfterACrashIsWhatWasLeftBefore) {
  for (const char* limit : {"turns: 5", "tokens: 60", "cost: 0.07"}) {
    SCOPED_TRACE(limit);
    start_over();
    world.next["lookup"] = {{}, {}, {}, {.takes = 1h}};
    start(limited(limit));
    EXPECT_EQ(world.requests.size(), 4U);
    crash();
    resume();
    EXPECT_TRUE(contains(error("settle"), "LimitExceededError"));
    EXPECT_EQ(world.requests.size(), 5U);
    EXPECT_EQ(task("settle").at("attempts"), 1);
    EXPECT_EQ(status().at("usage").at("cost"), 0.07);
    EXPECT_EQ(status().at("saved").at("cost"), 0.056);
    EXPECT_EQ(status().at("saved").at("tool_calls"), 3);
  }
}

TEST_F(Budgets, SpanAutomaticRetriesAndARetryByHandRenewsThem) {
  world.model_failures["main:3"] = {{FailureClass::kTransient, "E", ""}};
  start(limited("tokens: 60"));
  EXPECT_TRUE(contains(error("settle"), "used 60 of its 60 tokens"));
  EXPECT_EQ(world.asked("main:6"), 0);
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(task("settle").at("usage").at("model_calls"), 10);
  EXPECT_EQ(task("settle").at("saved").at("model_calls"), 2 + 5);
}

TEST_F(Budgets, ACallThatRunsAgainCountsOnce) {
  world.next["lookup"] = {{}, {.takes = 1h}};
  start(limited("tool_calls: 2"));
  crash();
  resume();
  EXPECT_TRUE(contains(error("settle"), "made its 2 tool calls, so lookup (support) did not run"));
  EXPECT_EQ(world.calls("lookup"), 3);
  EXPECT_EQ(task("settle").at("usage").at("tool_calls"), 2);
}

TEST_F(Budgets, CoverInnerAgentsAndCutOffNoCallThatHasLeft) {
  world.next["mail"] = {{.takes = 2min}};
  start(edited(kTeamDag, "prompt: Go.", "prompt: Go., limits: {tool_calls: 4}"));
  EXPECT_EQ(state("settle"), "running");
  pass(2min);
  EXPECT_TRUE(contains(error("settle"), "LimitExceededError"));
  EXPECT_EQ(world.received.size(), 2U);
  EXPECT_TRUE(inbox().empty());
}

TEST_F(Budgets, AFinalAnswerThatCrossesOneIsKept) {
  start(limited("tokens: 109"));
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Budgets, WithoutAPriceThereIsNoCost) {
  start(kSupportDag);
  EXPECT_EQ(status().at("usage"),
            json_of(R"({"model_calls":3,"input_tokens":30,"output_tokens":6,"cached_tokens":0,)"
                    R"("cache_write_tokens":0,"tool_calls":2,"cost":null})"));
}

}  // namespace
}  // namespace perdure
