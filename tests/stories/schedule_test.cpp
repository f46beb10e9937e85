#include "tests/stories/dags.hpp"
#include "tests/stories/served.hpp"

namespace perdure {
namespace {

using Ticks = Served;
using Times = std::vector<std::string>;

constexpr const char* kDailyDag =
    "schedule: 0 6 * * *\ntasks: {a: {command: [a], stdin: '{{ run.date }}'}}\n";

TEST_F(Ticks, HalfPastTwoInBerlinRunsOnceADayAcrossBothClockChanges) {
  const std::vector<std::pair<std::string, Times>> changes{
      {"2026-03-28", {"03-28T01:30", "03-29T01:00", "03-30T00:30"}},
      {"2026-10-24", {"10-24T00:30", "10-25T00:30", "10-26T01:30"}}};
  put("d", edited(kDailyDag, "0 6 * * *", "30 2 * * *\ntimezone: Europe/Berlin"));
  for (const auto& [from, expected] : changes) {
    start_over(from);
    serve();
    pass(72h);
    EXPECT_EQ(ticks(), expected);
    EXPECT_EQ(world.calls("a"), 3);
  }
}

TEST_F(Ticks, ARunsDateIsThatOfItsTickInTheDagsZone) {
  put("d", edited(kDailyDag, "0 6 * * *", "0 6 * * *\ntimezone: Pacific/Auckland"));
  serve();
  pass(24h);
  EXPECT_EQ(ticks(), Times{"03-01T17:00"});
  EXPECT_EQ(world.received.at(0).input, "2026-03-02");
}

TEST_F(Ticks, ThatPassWhileADeadLeadersLongLeaseRunsOutAllRun) {
  put("d", edited(kDailyDag, "0 6 * * *", "every 1m"));
  serve();
  Timetable& timetable = engine->service.timetable;
  timetable.allow_for_takeover(5min);
  timetable.stop_leading();
  pass(4min + 30s);
  EXPECT_EQ(ticks(), Times());

  timetable.start_leading(true, [] {});
  pass(1s);
  EXPECT_EQ(ticks(), (Times{"03-01T00:01", "03-01T00:02", "03-01T00:03", "03-01T00:04"}));
}

TEST_F(Ticks, ThatPassDuringAPauseNeverRun) {
  put("d", kDailyDag);
  serve();
  post("dags/d/pause");
  pass(48h);
  restart_after(72h);
  EXPECT_EQ(peek("dags/d").at("paused_by"), "ana");
  post("dags/d/unpause");
  restart_after(1min);
  EXPECT_TRUE(ticks().empty());
  pass(24h);
  EXPECT_EQ(ticks(), Times{"03-06T06:00"});
}

TEST_F(Ticks, AfterDowntimeOnlyTheLatestRunsAndNoneFromBeforeTheFirstLoad) {
  pass(7h);
  put("d", kDailyDag);
  serve();
  EXPECT_TRUE(ticks().empty());
  restart_after(72h);
  restart_after(1min);
  EXPECT_EQ(ticks(), Times{"03-04T06:00"});
}

TEST_F(Ticks, AnEditedScheduleCountsFromNow) {
  put("d", kDailyDag);
  serve();
  pass(9h);
  put("d", edited(kDailyDag, "0 6", "0 7,10"));
  pass(2h);
  EXPECT_EQ(ticks(), (Times{"03-01T06:00", "03-01T10:00"}));
}

TEST_F(Ticks, CatchUpRunsEveryTickOldestFirstWithinItsDatesAndItsLimit) {
  world.next["a"].assign(9, {.takes = 1min});
  put("d", std::string(kDailyDag) +
               "catchup: true\nstart_date: 2026-02-26\nend_date: 2026-03-02\nmax_active_runs: 2\n");
  serve();
  EXPECT_EQ(ticks().size(), 2U);
  pass(24h * 5);
  Times dates;
  for (const World::Received& call : world.received) dates.push_back(call.input);
  EXPECT_EQ(dates, (Times{"2026-02-26", "2026-02-27", "2026-02-28", "2026-03-01", "2026-03-02"}));
}

TEST_F(Ticks, ACrashAtAnyCommitNeitherLosesNorDoublesOne) {
  put("d", "schedule: every 1h\ncatchup: true\nstart_date: 2026-03-01\ntasks: {a: {value: 1}}");
  for (const Death death : {Death::kBeforeWrite, Death::kAfterWrite}) {
    for (int sync = 1; sync <= 4; ++sync) {
      start_over();
      engine->committer.fatal_sync = sync;
      engine->committer.death = death;
      serve();
      pass(3h);
      restart_after(1h);
      EXPECT_EQ(ticks(), (Times{"03-01T00:00", "03-01T01:00", "03-01T02:00", "03-01T03:00", "03-01T04:00"}));
      EXPECT_EQ(store->count("d")->at(RunState::kSuccess), 5U);
    }
  }
}

TEST_F(Ticks, ABackfillOfSevenDaysOfWhichFiveSucceededMakesTwoRuns) {
  put("d", kDailyDag);
  serve();
  post("dags/d/backfill", R"({"from":"2026-02-02","to":"2026-02-06"})");
  world.received.clear();
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  post("dags/d/backfill", R"({"from":"2026-02-01","to":"2026-02-07"})");
  EXPECT_EQ(world.calls("a"), 2);
  post("dags/d/backfill", R"({"from":"2026-02-01","to":"2026-02-07","reprocess":"failed"})");
  EXPECT_EQ(world.calls("a"), 3);
  EXPECT_EQ(store->count("d")->at(RunState::kSuccess), 7U);
}

TEST_F(Ticks, ABrokenFileKeepsItsLastGoodVersionThroughARestart) {
  put("d", kDailyDag);
  serve();
  put("d", "tasks: {a: {comand: [b]}}\n");
  restart_after(1h);
  pass(6h);
  EXPECT_EQ(order(), "a");
  EXPECT_FALSE(peek("dags/d").at("errors").as_array().empty());
}

TEST_F(Ticks, AnIdStaysWithTheFileThatHadItFirst) {
  put("z", std::string("id: d\n") + kDailyDag);
  serve();
  put("a", "id: d\n" + edited(kDailyDag, "[a]", "[b]"));
  restart_after(7h);
  pass(1s);
  EXPECT_EQ(order(), "a");
  put("z", "id: other\ntasks: {a: {value: 1}}\n");
  pass(24h);
  EXPECT_EQ(order(), "ab");
}

}  // namespace
}  // namespace perdure
