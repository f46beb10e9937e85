#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kFilesDag = R"(
models:
  main:
    api: scripted
    answers: [{calls: [{tool: read, arguments: {}}]}, {calls: [{tool: write, arguments: {path: a}}]}, Done.]
tools:
  files: {mcp: {command: [server], tools: {read: {effect: read}, write: {approval: always}}}}
agents:
  clerk: {model: main, tools: [files]}
tasks:
  settle: {agent: clerk, prompt: Go., on_interrupt: wait}
)";
constexpr const char* kFilesListing = R"([
  {"name": "write", "description": "Writes.", "annotations": {"idempotentHint": true},
   "inputSchema": {"type": "object", "properties": {"path": {"type": "string", "vendor": 1}}, "required": ["path"]}},
  {"name": "read", "annotations": {"readOnlyHint": true}}, {"name": "wipe"}, {"name": "read"}, 7])";

class Mcp : public Served {
 protected:
  Mcp() { world.listings["files"] = kFilesListing; }

  static std::string with_server(std::string_view keys) {
    return edited(kFilesDag, ", tools: {read: {effect: read}, write: {approval: always}}", keys);
  }
  std::string offered() {
    std::string names;
    for (const ToolOffer& tool : world.sent.at("main:1").tools) names += tool.name + " ";
    return names;
  }
  std::string effects() {
    std::string all;
    const Json steps = journal("settle").at("steps");
    for (const Json& step : steps.as_array()) all += json_text(step, "effect");
    return all;
  }
};

TEST_F(Mcp, TheRecordedListHoldsThroughAPauseWhateverTheServerSaysByThen) {
  start(kFilesDag);
  EXPECT_EQ(offered(), "read write ");
  EXPECT_EQ(inbox().at(0).at("server"), "files");
  EXPECT_EQ(inbox().at(0).at("tool"), "write");
  EXPECT_EQ(world.sessions_closed, 1);
  world.listings["files"] = "[]";
  crash();
  EXPECT_TRUE(contains(refusal_of(approve(1, R"({"arguments":{"path":1}})")), "path: expected a string"));
  approve(1, R"({"arguments":{"path":"b"}})");
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(order(), "files/listfiles/readfiles/write");
  EXPECT_EQ(world.received.back().input, R"({"path":"b"})");
  EXPECT_EQ(world.requests.size(), 3U);
  EXPECT_EQ(world.sessions_closed, 2);
}

TEST_F(Mcp, AClearAsksForTheListAgainAndPaysOnlyIfItChanged) {
  world.model_failures["main:3"] = {3, permanent({"E", ""})};
  start(with_server(""));
  retry();
  EXPECT_EQ(world.calls("files/list"), 1);
  EXPECT_EQ(clear(R"({"dry_run":true})").at("tasks").at(0).at("certain"), false);
  world.listings["files"] =
      edited(edited(kFilesListing, R"({"name": "wipe"},)", ""), "[", R"([{"name": "wipe"},)");
  clear();
  EXPECT_EQ(world.calls("files/list"), 2);
  EXPECT_EQ(world.asked("main:1"), 1);
  world.listings["files"] = edited(kFilesListing, "Writes.", "Saves.");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.asked("main:1"), 2);
  EXPECT_EQ(world.calls("files/write"), 1);
}

TEST_F(Mcp, ARuleForAToolThatIsNotThereFailsBeforeAnythingIsPaidFor) {
  start(with_server(", tools: {wrte: {approval: always}, '*': {}}"));
  EXPECT_EQ(error("settle"),
            R"(ConfigurationError: MCP server "files" has no tool "wrte"; did you mean "write"?)");
  EXPECT_TRUE(world.requests.empty());
  EXPECT_EQ(world.sessions_closed, 1);
}

TEST_F(Mcp, AFailedDiscoveryIsRetried) {
  world.next["files/list"] = {{.delivery = Delivery::kUnknown}};
  start(edited(with_server(""), "Go.,", "Go., retries: 1, retry_delay: 0,"));
  EXPECT_EQ(run_state(), "success");
}

TEST_F(Mcp, HintsCountOnlyWhereTheFileTrustsThemAndSaysNothingElse) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "onceonce"},
      {", trust_hints: true", "readidempotent"},
      {", trust_hints: true, tools: {write: {effect: once}, read: {key: '{{ run.id }}'}}", "onceonce"},
      {"}, effect: idempotent, env: {A: b", "idempotentidempotent"}};
  for (const auto& [keys, expected] : cases) {
    start_over();
    world.listings["files"] = kFilesListing;
    start(with_server(keys));
    EXPECT_EQ(effects(), expected) << keys;
  }
}

TEST_F(Mcp, AToolThatIsNotAllowedCannotBeCalled) {
  start(with_server(", tools: [read]"));
  EXPECT_TRUE(contains(world.told["main:3"], "unknown_tool"));
  EXPECT_EQ(world.calls("files/write"), 0);
}

TEST_F(Mcp, ClashingNamesAreToldApart) {
  world.listings["more"] = R"([{"name": "read"}, {"name": "9.a"}, {"name": "9/a"}, {"name": "more_read"}])";
  start(edited(edited(edited(with_server(""),
                             "agents:", "  more: {mcp: {command: [x]}}\n  write: {command: [own]}\nagents:"),
                      "[files]", "[files, more, write]"),
               "tool: read", "tool: more_read_2"));
  EXPECT_EQ(offered(), "files_read wipe files_write more_9_a more_9_a_2 more_read more_read_2 write ");
  EXPECT_EQ(order(), "files/listmore/listmore/readown");
}

TEST_F(Mcp, AFinishedCallIsKnownAgainUnderAnotherNameButNotOnAnotherServer) {
  world.listings["disk"] = world.listings["more"] = kFilesListing;
  start(with_server(", tools: {read: {effect: read}, write: {}}"));
  edit("files:", "disk:");
  edit("[files]", "[disk]");
  clear();
  EXPECT_EQ(world.calls("disk/write"), 0);
  clear(R"({"repeat_effects":["write"]})");
  EXPECT_EQ(world.calls("disk/write"), 1);
  EXPECT_TRUE(contains(refusal_of(clear(R"({"repeat_effects":["write"]})")), "no tool or call"));
  clear(R"({"repeat_effects":["disk"]})");
  EXPECT_EQ(world.calls("disk/write"), 2);
  edit("agents:", "  more: {mcp: {command: [x]}}\nagents:");
  edit("[disk]", "[more]");
  clear();
  EXPECT_EQ(world.calls("more/write"), 1);
}

TEST_F(Mcp, AMoveToAnotherServerRepeatsNothingAndLetsNothingThroughUnasked) {
  world.listings["prod"] = kFilesListing;
  world.model_failures["main:3"] = {permanent({"E", ""})};
  start(edited(kFilesDag, "read: {effect: read}", "read: {}"));
  approve(1);
  edit("files: {mcp: {command: [server]", "prod: {mcp: {command: [other]");
  edit("[files]", "[prod]");
  clear();
  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(world.requests.size(), 4U);
  clear();
  EXPECT_TRUE(contains(json_text(inbox().at(0), "reason"), "already ran in step 3, as files/read"));
  EXPECT_EQ(world.calls("prod/read") + world.calls("prod/write"), 0);
}

TEST_F(Mcp, AnInstanceThatComesBackDiscoversAnew) {
  const std::string instances = edited(with_server(", tools: [read, write]"), "Go.,",
                                       "Go., for_each: [a], for_each_key: '{{ item }}',");
  world.model_failures["main:1"] = {3, permanent({"E", ""})};
  start(instances);
  write_dag(with_server(""));
  clear();
  write_dag(edited(instances, "[read, write]", "[read]"));
  clear(R"({"only_failed":true})");
  EXPECT_EQ(offered(), "read ");
}

TEST_F(Mcp, ACallThatTimesOutIsHeldAndItsServerStopped) {
  world.next["files/write"] = {{.takes = 1h}};
  start(with_server(", tools: {write: {timeout: 1m}, '*': {}}"));
  pass(2min);
  retry();
  EXPECT_EQ(inbox().at(0).at("kind"), "outcome_unknown");
  EXPECT_EQ(world.sessions_closed, 1);
  EXPECT_EQ(world.calls("files/write"), 1);
}

TEST_F(Mcp, AnInnerAgentsServersAreFoundOnceAtTheStart) {
  start(edited(edited(kTeamDag, "agents:", "  files: {mcp: {command: [server]}}\nagents:"), "[note, lookup]",
               "[note, lookup, files]"));
  EXPECT_EQ(world.sent.at("inner:1").tools.size(), 5U);
  EXPECT_TRUE(steps("settle").starts_with("files:live outer:live"));
}

TEST_F(Mcp, ACrashAtAnyCommitWritesAtMostOnce) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 9; ++sync) {
      SCOPED_TRACE(sync);
      start_over();
      world.listings["files"] = kFilesListing;
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      start(with_server(", tools: {read: {effect: read}, write: {}}"));
      crash();
      start(with_server(", tools: {read: {effect: read}, write: {}}"));
      if (!inbox().empty()) resolve_first(world.calls("files/write") > 0 ? "ran" : "not_ran");
      EXPECT_EQ(run_state(), "success");
      EXPECT_EQ(world.calls("files/write"), 1);
    }
  }
}

}  // namespace
}  // namespace perdure
