#include "tests/stories/dags.hpp"
#include "tests/stories/story.hpp"

namespace perdure {
namespace {

using Replay = Story;

const Failure kOutage{FailureClass::kTransient, errors::kModelUnavailable, "503"};

TEST_F(Replay, AStepCostsOneSync) {
  start(kSupportDag);
  EXPECT_EQ(run_state(), "success");
  // One to start, then one for each of five steps and for the report.
  EXPECT_EQ(engine->committer.syncs, 7);
  EXPECT_EQ(world.received.back().input, "Refunded.");
}

TEST_F(Replay, ARetryAsksOnlyForTheAnswerThatFailed) {
  world.model_failures["main:3"] = {kOutage};
  start(kSupportDag);
  EXPECT_EQ(state("settle"), "up_for_retry");
  pass(1s);
  EXPECT_EQ(steps("settle"),
            "main:replayed lookup:replayed main:replayed refund:replayed main:live main:live");
  EXPECT_EQ(world.requests, (std::vector<std::string>{"main:1", "main:2", "main:3", "main:3"}));
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(task("settle").at("usage"),
            json_of(R"({"model_calls":3,"input_tokens":30,"output_tokens":6,"cached_tokens":0,)"
                    R"("cache_write_tokens":0,"tool_calls":2,"cost":null})"));
}

TEST_F(Replay, RetriesBackOffAndTheDueTimeSurvivesACrash) {
  world.next["work"].assign(3, {.delivery = Delivery::kErrored});
  start(
      "tasks: {a: {command: [work], retries: 3, retry_delay: 100s, retry_backoff: 3, max_retry_delay: "
      "400s}}");
  crash();
  resume();
  // The delays are 100 to 120 s, 300 to 360 s, and the cap.
  const std::vector<std::pair<Duration, int>> calls_after{{97s, 1}, {22s, 2},  {278s, 2},
                                                          {82s, 3}, {318s, 3}, {82s, 4}};
  for (const auto& [time, calls] : calls_after) {
    pass(time);
    EXPECT_EQ(world.calls("work"), calls);
  }
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Replay, AProvidersRetryAfterOutranksAShorterDelay) {
  world.model_failures["main:1"] = {{FailureClass::kTransient, errors::kModelRateLimit, "429", 10min}};
  start(kSupportDag);
  pass(9min);
  EXPECT_EQ(state("settle"), "up_for_retry");
  pass(1min);
  EXPECT_EQ(state("settle"), "success");
}

TEST_F(Replay, EachPartOfARequestIsNamedWhenItDiverges) {
  const std::vector<std::array<std::string, 3>> edits{
      {"Order 17.", "Order 18.", "prompt"},
      {"Be kind.", "Be firm.", "instructions"},
      {"lookup: {", "lookup: {description: New., ", "tools"},
      {"api: scripted", "api: scripted\n    name: other", "model"},
      {"api: scripted", "api: scripted\n    settings: {seed: 1}", "settings"}};
  for (const auto& [before, after, part] : edits) {
    start_over();
    world.model_failures["main:3"] = {{FailureClass::kPermanent, errors::kModelQuota, "no credit"}};
    start(kSupportDag);
    edit(before, after);
    clear();
    EXPECT_EQ(journal("settle").at("supersessions").at(0).at("changed"), JsonArray{part});
    EXPECT_EQ(world.asked("main:1"), 2);
    EXPECT_EQ(world.calls("refund"), 1);
    EXPECT_EQ(run_state(), "success");
  }
}

TEST_F(Replay, TimeoutsCommandsAndApprovalRulesAreNotPartOfARequest) {
  world.model_failures["main:3"] = {{FailureClass::kPermanent, errors::kModelQuota, "no credit"}};
  start(kSupportDag);
  edit("[refund], timeout: 1m", "[refund2], timeout: 2m, approval: always");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.requests.size(), 4U);
  EXPECT_EQ(world.calls("refund2"), 0);
}

TEST_F(Replay, AnInnerAgentDivergesAloneAndItsSiblingsReplay) {
  world.model_failures["outer:3"] = {kOutage};
  start(kTeamDag);
  edit("Search.", "Search well.");
  clear(R"({"task":"settle"})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("outer:1"), 1);
  EXPECT_EQ(world.asked("filing:1"), 1);
  EXPECT_EQ(world.asked("inner:1"), 2);
  EXPECT_EQ(world.asked("outer:2"), 2);
  for (const char* tool : {"note", "mail", "file", "refund"}) EXPECT_EQ(world.calls(tool), 1) << tool;
}

TEST_F(Replay, ResultsReachTheModelInTheOrderAskedWhateverOrderTheyCameIn) {
  world.next["note"] = {{.takes = 500ms}};
  start(kTeamDag);
  EXPECT_EQ(world.told["outer:2"], R"(Found.|mail{"to":"ops"}#1|Filed.|)");
}

TEST_F(Replay, TheTurnLimitSpansInnerAgentsRetriesAndCrashesAndRetryRenewsIt) {
  world.model_failures["inner:2"] = {kOutage};
  start(edited(kTeamDag, "prompt: Go.", "prompt: Go., limits: {turns: 6}, retries: 5, retry_delay: 1m"));
  crash();
  resume();
  pass(1h);
  EXPECT_TRUE(contains(error("settle"), "LimitExceededError"));
  EXPECT_EQ(task("settle").at("usage").at("model_calls"), 6);
  retry();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(task("settle").at("usage").at("model_calls"), 8);
}

TEST_F(Replay, AFinalAnswerThatIsNotJsonIsAskedForAgain) {
  start(edited(kSupportDag, "retries: 3", "retries: 1, retry_delay: 0, output: json"));
  EXPECT_TRUE(contains(error("settle"), "InvalidOutputError"));
  EXPECT_EQ(world.requests, (std::vector<std::string>{"main:1", "main:2", "main:3", "main:3"}));
}

TEST_F(Replay, ARetryKeepsItsInputsThoughTheTaskAboveRanAgain) {
  world.next["use"] = {{.delivery = Delivery::kErrored}, {.delivery = Delivery::kErrored}};
  start("tasks: {a: {command: [make]}, b: {depends_on: a, command: [use], stdin: '{{ tasks.a.output }}'}}");
  clear(R"({"task":"a"})");
  retry();
  EXPECT_EQ(world.received.back().input, "make#1");
  clear(R"({"task":"b"})");
  EXPECT_EQ(world.received.back().input, "make#2");
}

TEST_F(Replay, SoDoItsInstructions) {
  world.model_failures["m:2"] = {kOutage};
  start(R"(
models: {m: {api: scripted, answers: [{calls: [{tool: t, arguments: {}}]}, Done.]}}
tools: {t: {command: [t], effect: read}}
agents: {x: {model: m, tools: [t], instructions: "{{ tasks.a.output }}"}}
tasks: {a: {command: [make]}, b: {depends_on: a, agent: x, prompt: Go.}})");
  clear(R"({"task":"a"})");
  crash();
  retry();
  EXPECT_EQ(steps("b"), "m:replayed t:replayed m:live m:live");
}

}  // namespace
}  // namespace perdure
