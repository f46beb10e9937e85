#include <sys/stat.h>

#include <filesystem>

#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class AnyCommand : public Served {
 protected:
  void start_and_fail() {
    world.next["a"] = {{.delivery = Delivery::kErrored}};
    start("tasks: {a: {command: [a]}}");
    ASSERT_EQ(run_state(), "failed");
  }
  // Nobody writes to it, so a read would never end.
  std::string make_pipe(const std::string& name) {
    std::string path = folder + "/" + name;
    std::filesystem::remove(path);
    EXPECT_EQ(::mkfifo(path.c_str(), S_IRUSR | S_IWUSR), 0);
    return path;
  }
};

TEST_F(AnyCommand, ARunWhoseFileIsAPipeIsRefusedUntilItIsAFile) {
  start_and_fail();
  const std::string path = make_pipe("dag.yaml");

  for (const Json& reply : {retry(), clear(), retry(R"({"dry_run":true})"), clear(R"({"dry_run":true})")})
    EXPECT_TRUE(
        refusal_of(reply).starts_with("InvalidDagError: cannot read " + path + " again: it is a pipe"));

  std::filesystem::remove(path);
  write_dag("tasks: {a: {command: [a]}}");
  EXPECT_EQ(refusal_of(retry()), "");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(AnyCommand, ARunFromStandardInputIsRetriedWithoutReadingThatAgain) {
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  post("runs",
       R"({"run_id":"r","file":{"path":"/dev/stdin","content":"{id: d, tasks: {a: {command: [a]}}}"}})");

  EXPECT_NE(refusal_of(clear()).find("cannot be read again"), std::string::npos);
  EXPECT_EQ(refusal_of(retry()), "");
  EXPECT_EQ(world.calls("a"), 2);
}

TEST_F(AnyCommand, ASubmittedFileThatIncludesAPipeIsRefused) {
  make_pipe("shared.yaml");
  const JsonObject file{{"path", folder + "/dag.yaml"},
                        {"content", "{include: [shared.yaml], tasks: {a: {value: 1}}}"}};

  const std::string refusal = refusal_of(post("runs", to_json(JsonObject{{"file", file}})));

  EXPECT_NE(refusal.find("shared.yaml: it is not a regular file"), std::string::npos) << refusal;
}

TEST_F(AnyCommand, TwoStartsOfOneIdAtOnceMakeOneRun) {
  put("d", "tasks: {a: {command: [a]}}");
  serve();
  const auto dag = *engine->service.catalog.find("d");
  std::vector<bool> created;
  for (int i = 0; i < 2; ++i) {
    engine->service.executor.execute(
        {"r", "ana", StartCommand{.dag = dag}},
        [&](const Result<CommandOutcome>& done) { created.push_back(done->created); });
  }
  pass(1s);

  EXPECT_EQ(created, (std::vector<bool>{true, false}));
  EXPECT_EQ(world.calls("a"), 1);
}

TEST_F(AnyCommand, AClearWaitsForTasksThatStopAtDifferentTimes) {
  world.next["a"] = {{.takes = 3s}};
  world.next["b"] = {{.takes = 6s}};
  start("tasks: {a: {command: [a]}, b: {command: [b]}}");

  EXPECT_TRUE(clear().is_null());
  pass(10s);

  EXPECT_EQ(order(), "abab");
  EXPECT_EQ(run_state(), "success");
}

TEST_F(AnyCommand, AReprocessedBackfillKeepsItsLimitThroughARestart) {
  put("d", "{schedule: 0 6 * * *, tasks: {a: {command: [a]}}}");
  serve();
  post("dags/d/backfill", R"({"from":"2026-02-01","to":"2026-02-04","max_active_runs":4})");
  world.next["a"].assign(8, {.takes = 1min});
  post("dags/d/backfill", R"({"from":"2026-02-01","to":"2026-02-04","reprocess":"all","max_active_runs":1})");
  EXPECT_EQ(world.calls("a"), 5);

  restart_after(1s);
  pass(30s);
  EXPECT_EQ(world.calls("a"), 6);  // The one that was cut off has failed, and one more has begun.

  pass(10min);
  EXPECT_EQ(world.calls("a"), 8);
  EXPECT_EQ(store->count("d")->at(RunState::kSuccess), 3U);

  for (const char* day : {"01", "02"}) post(std::string("runs/d@2026-02-") + day + "T06:00:00Z/clear");
  EXPECT_EQ(world.calls("a"), 10);  // The limit has ended with that backfill.
}

}  // namespace
}  // namespace perdure
