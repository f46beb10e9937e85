#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class WaitingRuns : public Served {
 protected:
  void begin(std::string_view dag) {
    put("d", dag);
    serve();
    trigger("d", "r");
  }
  bool is_anything_in_memory() const {
    return engine->runtime.is_in_use("r") || engine->runtime.dispatcher().unfinished_runs() > 0;
  }
  std::size_t rows_left() const {
    std::size_t rows = 0;
    for (const char* prefix : {"job/", "waiter/", "signal/", "timer/", "placed/", "concurrency/"})
      rows += store->metadata_under(prefix)->size();
    return rows;
  }
};

TEST_F(WaitingRuns, ASleeperIsInNoMemoryAndWakesOnTimeAfterARestart) {
  begin("tasks: {nap: {sleep: 3d}, t: {command: [a], depends_on: nap}}");
  EXPECT_FALSE(is_anything_in_memory());
  restart_after(24h);
  EXPECT_FALSE(is_anything_in_memory());
  EXPECT_EQ(status().at("active"), true);

  pass(*parse_timestamp("2026-03-04") - engine->loop.now() - 1ms);
  EXPECT_EQ(world.calls("a"), 0);
  pass(1s);

  EXPECT_EQ(run_state(), "success");
  EXPECT_EQ(rows_left(), 0U);
}

TEST_F(WaitingRuns, TimeSpentOnASignalDoesNotCountTowardTheDagsTimeoutButASleepDoes) {
  begin("timeout: 1h\ntasks: {go: {wait_for: go}, nap: {sleep: 2h, depends_on: go}}");
  EXPECT_FALSE(is_anything_in_memory());
  pass(48h);
  post("signals", R"({"name": "go"})");
  pass(59min);
  EXPECT_EQ(run_state(), "waiting");
  pass(2min);
  EXPECT_EQ(status().at("failure").at("type"), "TimeoutError");
  EXPECT_EQ(rows_left(), 0U);
}

TEST_F(WaitingRuns, ASignalThatNobodyTakesAndItsIdAreForgottenInTheEnd) {
  serve();
  const auto send = [&] { return post("signals", R"({"name": "go", "id": 1})").at("state"); };
  EXPECT_EQ(send(), "kept");
  pass(24h * 8);
  EXPECT_EQ(rows_left(), 0U);
  EXPECT_EQ(send(), "duplicate");
  pass(24h * 23);
  EXPECT_TRUE(store->metadata_under("expires/")->empty());
  EXPECT_EQ(send(), "kept");
}

TEST_F(WaitingRuns, AChildStartsNothingAfterItsParentsDeadlineThoughNoDaemonSawItPass) {
  for (const char* parent : {"timeout: 2h\ntasks: {t: {dag: kid}}", "tasks: {t: {dag: kid, timeout: 2h}}"}) {
    SCOPED_TRACE(parent);
    start_over();
    put("kid", "tasks: {nap: {sleep: 3h}, pay: {command: [a], effect: once, depends_on: nap}}");
    begin(parent);

    restart_after(4h);
    pass(1min);

    EXPECT_EQ(run_state(), "failed");
    EXPECT_EQ(world.calls("a"), 0);
  }
}

TEST_F(WaitingRuns, AChildThatWaitsForASignalUsesNoneOfItsParentsTime) {
  put("kid", "tasks: {go: {wait_for: go}, nap: {sleep: 1h, depends_on: go}}");
  begin("timeout: 2h\ntasks: {t: {dag: kid}}");
  pass(48h);
  post("signals", R"({"name": "go"})");
  pass(61min);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(WaitingRuns, ThoseQueuedForAKeyAreInNoMemory) {
  begin("concurrency: {key: all}\ntasks: {go: {wait_for: go}}");
  for (const char* id : {"s", "t"}) trigger("d", id);
  restart_after(1h);
  EXPECT_FALSE(is_anything_in_memory() || engine->runtime.is_in_use("s"));

  for (const char* id : {"r", "s", "t"}) EXPECT_EQ(post("signals", R"({"name": "go"})").at("run_id"), id);

  EXPECT_EQ(rows_left(), 0U);
}

}  // namespace
}  // namespace perdure
