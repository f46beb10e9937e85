#include <fmt/core.h>

#include "journal/audit.hpp"
#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

constexpr const char* kPurgedDag = R"(
params: {order: ORDER-17, amount: 85}
models:
  main:
    api: scripted
    answers:
      - calls: [{tool: refund, arguments: {order: "{{ params.order }}", amount: "{{ params.amount }}"}}]
      - Refunded.
tools:
  refund: {command: [refund], key: "{{ args.order }}", parameters: {type: object, properties: {order: {}, amount: {}}}}
agents:
  support: {model: main, tools: [refund]}
tasks:
  settle: {agent: support, prompt: Go., for_each: ["{{ params.order }}"], for_each_key: "{{ item }}"}
)";

class Purging : public Served {
 protected:
  Json run(const std::string& id, std::string_view params = "{}", const std::string& text = kPurgedDag) {
    const JsonObject file{{"path", folder + "/dag.yaml"}, {"content", text}};
    return post("runs", to_json(JsonObject{{"run_id", id}, {"file", file}, {"params", json_of(params)}}));
  }
  Json purge(std::string_view body = R"({"run_id":"r"})") { return post("purge", body); }
  bool is_purged(const std::string& id = "r") { return !peek("runs/" + id).at("purged_at").is_null(); }
  void keep_retention() {
    engine->service.retention.keep_time(
        [this](const Result<PurgeReport>& report) { rounds.push_back(*report); });
  }

  // All that the store has of the run and outside any run.
  std::string stored(const std::string& id = "r") {
    const Trail trail = **store->read_trail(id);
    EXPECT_FALSE(audit_trail(trail, std::nullopt).fault);
    std::string text = trail.run.summary.details;
    for (const StoredRecord& record : trail.records) text += record.content ? record.content->bytes : "";
    const auto metadata_rows = store->metadata_under("");
    for (const auto& [name, value] : *metadata_rows) text.append(name).append(value);
    return text;
  }

  std::vector<PurgeReport> rounds;
};

TEST_F(Purging, TakesAllContentAndKeepsTheId) {
  start(kPurgedDag);
  ASSERT_TRUE(contains(stored(), "ORDER-17"));
  EXPECT_EQ(purge(R"({"run_id":"r","dry_run":true})").at("purged"), 1);
  EXPECT_FALSE(is_purged());
  EXPECT_EQ(purge().at("purged_runs"), json_of(R"(["r"])"));

  EXPECT_FALSE(contains(stored(), "ORDER-17"));
  EXPECT_EQ(run_state(), "success");
  for (const Json& reply :
       {run("r"), retry(), clear(), clear(R"({"dry_run":true})"), resume(), post("runs/r/cancel"),
        journal("settle"), peek("runs/r/tasks/settle/logs"), approve(1)})
    EXPECT_TRUE(refusal_of(reply).starts_with("RunPurgedError: run r ended as success")) << reply;
  EXPECT_EQ(purge().at("purged"), 0);
  EXPECT_EQ(world.calls("refund"), 1);
  EXPECT_EQ(store->read_all("r")->back().envelope.actor, "ana");
}

TEST_F(Purging, AKeyStaysTakenThroughACrashAtAnyCommit) {
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 3; ++sync) {
      start_over();
      start(kPurgedDag);
      engine->committer.fatal_sync = engine->committer.syncs + sync;
      engine->committer.death = death;
      purge();
      crash();
      EXPECT_EQ(run("same").at("run_id"), "same");
      EXPECT_EQ(peek("runs/same").at("state"), "success");
      EXPECT_EQ(contains(world.told["main:2"], R"("already_done":true)"), is_purged());
      run("more", R"({"amount":850})");
      EXPECT_EQ(world.calls("refund"), 1);
      EXPECT_EQ(inbox().at(0).at("earlier_call").at("run_id"), "r");
      EXPECT_EQ(inbox().at(0).at("earlier_call").at("arguments").is_null(), is_purged());
      purge("{}");
      EXPECT_TRUE(store->metadata_under("purge/")->empty());
    }
  }
}

TEST_F(Purging, AKeyStaysTakenWhenEveryRunThatMetItIsPurged) {
  start(kPurgedDag);
  run("same");
  run("more", R"({"amount":850})");
  approve(1, "{}", "more");
  ASSERT_EQ(world.calls("refund"), 2);
  EXPECT_EQ(purge(R"({"older_than":"0s"})").at("purged"), 3);
  run("same-again");
  run("more-again", R"({"amount":850})");
  EXPECT_EQ(peek("runs/more-again").at("state"), "success");
  EXPECT_EQ(world.calls("refund"), 2);
  run("other", R"({"order":"ORDER-18"})");
  EXPECT_EQ(world.calls("refund"), 3);
}

TEST_F(Purging, AKeyWhoseCallDidNothingIsFree) {
  world.next["refund"] = {{.delivery = Delivery::kRefused}};
  start(kPurgedDag);
  purge();
  EXPECT_TRUE(store->metadata_under("key/")->empty());
  run("b");
  EXPECT_EQ(world.calls("refund"), 2);
}

TEST_F(Purging, WaitsForTheRunsEndAndForAnUnknownOutcomeToBeSettled) {
  world.next["refund"] = {{.takes = 10s, .delivery = Delivery::kUnknown}};
  start(kPurgedDag);
  EXPECT_TRUE(contains(refusal_of(purge()), "only one that has ended"));
  EXPECT_EQ(purge(R"({"older_than":"0s"})").at("refused"), 0);
  pass(1min);
  EXPECT_TRUE(contains(refusal_of(purge()), "perdure resolve r-i1"));
  EXPECT_EQ(purge(R"({"older_than":"0s"})").at("refused"), 1);
  resolve_first("ran");
  EXPECT_EQ(purge().at("purged"), 1);
  run("b");
  EXPECT_EQ(world.calls("refund"), 1);
}

TEST_F(Purging, AFailedRunsRequestForApprovalLapses) {
  serve();
  start(edited(edited(kPurgedDag, "key:", "approval: always, key:"),
               "prompt:", "interrupt_timeout: 1h, prompt:"));
  ASSERT_EQ(inbox().size(), 1U);
  purge();
  pass(2h);
  EXPECT_TRUE(inbox().empty());
  EXPECT_TRUE(store->metadata_under("timer/")->empty());
  EXPECT_EQ(run_state(), "failed");
}

TEST_F(Purging, ARetryThatComesInBetweenEitherWinsOrIsRefused) {
  for (int head_start = 0; head_start < 16; ++head_start) {
    start_over();
    start("tasks: {t: {command: [t]}}");
    std::function<void(int)> clear_after = [&](int turns) {
      engine->loop.post([&, turns] {
        if (turns > 0) return clear_after(turns - 1);
        engine->runtime.open("r", [&](const Result<Runtime::RunHandle>& live) {
          if (!live) return;
          engine->runtime.change(**live, "bo", [](Decision& decision) {
            decision.record(decision.run.task(1), TaskReopened{});
          });
        });
      });
    };
    clear_after(head_start);
    const bool purged = refusal_of(purge()).empty();
    EXPECT_FALSE(engine->fatal);
    EXPECT_EQ(is_purged(), purged);
    EXPECT_EQ(run_state(), purged ? "success" : "queued") << head_start;
  }
}

TEST_F(Purging, OnlyANamedRunLosesItsPendingNotifications) {
  for (const Duration takes : {Duration(1ms), Duration(5s)}) {
    start_over();
    engine->service.notifier.start(20s, {});
    world.next["chat"].assign(100, {.takes = takes, .delivery = Delivery::kErrored});
    start(std::string(kPurgedDag) + "notify: [{on: [run_success], command: [chat, '{{ params.order }}']}]");
    EXPECT_EQ(purge(R"({"older_than":"0s"})").at("refused"), 1);
    purge();
    const int tries = world.calls("chat");
    pass(1h);
    EXPECT_FALSE(engine->fatal);
    EXPECT_EQ(world.calls("chat"), tries);
    EXPECT_FALSE(contains(stored(), "ORDER-17"));
    EXPECT_FALSE(contains(stored(), "due/") || contains(stored(), "backlog/"));
  }
}

TEST_F(Purging, FiltersGoByARunsEndItsDagAndItsState) {
  world.next["t"] = {{}, {.delivery = Delivery::kErrored}, {}, {.takes = 47h}};
  for (const char* id : {"good", "bad"}) run(id, "{}", "tasks: {t: {command: [t]}}");
  run("other", "{}", "{id: other, tasks: {t: {command: [t]}}}");
  run("late", "{}", "tasks: {t: {command: [t], timeout: 3d}}");
  pass(48h);
  const auto taken = [&](std::string_view filters) {
    return purge(fmt::format(R"({{"dry_run":true,{}}})", filters)).at("purged_runs");
  };
  EXPECT_EQ(taken(R"("older_than":"1d")"), json_of(R"(["other","bad","good"])"));
  EXPECT_EQ(taken(R"("older_than":"2026-03-02","dag":"dag","state":["success"])"), json_of(R"(["good"])"));
  EXPECT_EQ(taken(R"("older_than":"3d")"), JsonArray());
  for (const char* bad : {R"({"older_than":"30"})", R"({"older_than":"2027-01-01"})", R"({"older_than":""})",
                          R"({"state":["waiting"]})", R"({"run_id":"good","dag":"dag"})"})
    EXPECT_TRUE(refusal_of(purge(bad)).starts_with("UsageError")) << bad;
  EXPECT_TRUE(refusal_of(purge(R"({"dag":"dog"})")).starts_with("NotFoundError"));
  EXPECT_EQ(purge("{}").at("purged"), 0);
}

TEST_F(Purging, ManyRunsTakeSeveralCommits) {
  for (int i = 0; i < 300; ++i) run("r" + std::to_string(i), "{}", "tasks: {t: {value: 1}}");
  EXPECT_EQ(purge(R"({"older_than":"0s"})").at("purged"), 300);
  EXPECT_TRUE(store->list({.without_purged = true})->empty());
  EXPECT_EQ(peek("runs").at("counts").at("success"), 300);
}

TEST_F(Purging, ManyKeysTakeSeveralCommitsAndStayTakenThroughACrashBetweenThem) {
  constexpr int kKeys = kPurgeWritesPerCommit + 20;
  JsonArray orders;
  for (int i = 0; i < kKeys; ++i) orders.emplace_back(fmt::format("ORDER-{}", i));
  const std::string dag = edited(edited(kPurgedDag, R"(["{{ params.order }}"])", to_json(orders)),
                                 R"({order: "{{ params.order }}")", R"({order: "{{ item }}")");
  run("r", "{}", dag);
  ASSERT_EQ(world.calls("refund"), kKeys);
  engine->committer.fatal_sync = engine->committer.syncs + 1;
  engine->committer.death = Death::kAfterWrite;
  purge();
  crash();
  ASSERT_FALSE(is_purged());
  EXPECT_EQ(run_state(), "success");

  EXPECT_EQ(purge().at("purged"), 1);

  EXPECT_FALSE(contains(stored(), "ORDER-"));
  run("again", "{}", dag);
  EXPECT_EQ(peek("runs/again").at("state"), "success");
  EXPECT_EQ(world.calls("refund"), kKeys);
}

TEST_F(Purging, RetentionTakesARunAtMostATwentiethLateAndItsTickStaysTaken) {
  put("nightly", "{schedule: '@daily', retention: 10d, tasks: {t: {command: [t]}}}");
  serve();
  keep_retention();
  pass(24h + 240h - 1s);
  EXPECT_FALSE(is_purged("nightly@2026-03-02T00:00:00Z"));
  pass(12h + 2s);
  EXPECT_TRUE(is_purged("nightly@2026-03-02T00:00:00Z"));
  EXPECT_FALSE(is_purged("nightly@2026-03-03T00:00:00Z"));
  const int calls = world.calls("t");
  post("dags/nightly/backfill", R"({"from":"2026-03-02","to":"2026-03-02","reprocess":"all"})");
  EXPECT_EQ(world.calls("t"), calls);
}

TEST_F(Purging, TheFoldersFileDecidesForAllRunsOfItsDag) {
  put("d", "{retention: 1d, tasks: {t: {value: 1}}}");
  serve();
  keep_retention();
  trigger("d", "r");
  put("d", "tasks: {t: {value: 1}}");
  run("by-hand", "{}", "{id: d, retention: 1s, tasks: {t: {value: 1}}}");
  pass(240h);
  EXPECT_FALSE(is_purged() || is_purged("by-hand"));
  EXPECT_LE(rounds.size(), 2U);  // With no retention left, nothing wakes it.
  put("d", "{retention: 5d, tasks: {t: {value: 1}}}");
  pass(6h);
  EXPECT_TRUE(is_purged() && is_purged("by-hand"));
}

TEST_F(Purging, WithoutAFolderTheLatestDefinitionDecidesAlsoAfterARestart) {
  start("{retention: 1h, tasks: {t: {value: 1}}}");
  run("b", "{}", "{retention: 3h, tasks: {t: {value: 1}}}");
  pass(2h);
  crash();
  EXPECT_EQ(purge("{}").at("purged"), 0);
  pass(2h);
  crash();
  keep_retention();
  pass(1s);
  EXPECT_EQ(rounds.at(0).purged, 2U);
}

}  // namespace
}  // namespace perdure
