// The wall clock is set forward or back while the engine works.

#include "tests/stories/served.hpp"

namespace perdure {
namespace {

class ClockSteps : public Served {
 protected:
  static constexpr Duration kYear = 365 * 24h;

  void step(Duration by) { engine->loop.step_wall_clock(by); }
  void serve_and_listen() {
    serve();
    engine->service.timetable.keep_time([this](const Error& error) { log.push_back(error.message); });
  }

  std::vector<std::string> log;
};

TEST_F(ClockSteps, NeitherTimeOutATaskOrARunNorLetThemRunOn) {
  for (const Duration by : {Duration(1h), Duration(-1h)}) {
    for (const std::string dag :
         {"tasks: {t: {command: [a], timeout: 1m}}", "timeout: 1m\ntasks: {t: {command: [a]}}"}) {
      start_over();
      world.next["a"] = {{.takes = 10min}};
      start(dag);
      step(by);
      pass(58s);
      EXPECT_EQ(run_state(), "running") << dag;
      pass(2s);
      EXPECT_EQ(run_state(), "failed") << dag;
    }
  }
}

TEST_F(ClockSteps, DoNotChangeTheGracePeriod) {
  world.next["a"] = {{.takes = 10min}};
  start("tasks: {t: {command: [a]}}");
  post("runs/r/cancel");
  step(1h);
  pass(18s);
  EXPECT_EQ(run_state(), "running");
  step(-2h);
  pass(2s);
  EXPECT_EQ(run_state(), "cancelled");
}

TEST_F(ClockSteps, DoNotChangeAShortDelayBeforeARetry) {
  serve();
  world.next["a"] = {{.delivery = Delivery::kErrored}};
  start("tasks: {t: {command: [a], retries: 1, retry_delay: 10s}}");
  step(-1h);
  pass(8s);
  EXPECT_EQ(world.calls("a"), 1);
  pass(4s);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(ClockSteps, DoNotUseUpTheTimeoutOfATaskThatPolls) {
  world.next["a"] = {{.takes = 5s, .delivery = Delivery::kErrored}};
  start("tasks: {t: {command: [a], poll: 5s, timeout: 1m}}");
  step(1h);
  pass(10s);
  EXPECT_EQ(run_state(), "success");
}

TEST_F(ClockSteps, AScheduleResumesAfterTheClockWasAYearAheadAndNoTickRunsTwice) {
  put("d", "schedule: every 1h\ntasks: {a: {command: [a]}}");
  serve_and_listen();
  pass(90min);
  step(kYear);
  pass(2s);
  step(-kYear);
  pass(2h);
  EXPECT_EQ(ticks(), (std::vector<std::string>{"03-01T01:00", "03-01T01:00", "03-01T02:00", "03-01T03:00"}));
  ASSERT_EQ(log.size(), 1U);
  EXPECT_TRUE(contains(log[0], "the schedule of d had reached 2027-03-01T01:00"));

  step(-150min);  // Past two ticks that have run.
  pass(3h + 1min);
  EXPECT_EQ(world.calls("a"), 5);
  EXPECT_EQ(ticks().back(), "03-01T04:00");
}

TEST_F(ClockSteps, AFrequentScheduleResumesAtOnce) {
  put("d", "schedule: every 1s\ntasks: {a: {command: [a]}}");
  serve_and_listen();
  step(kYear);
  pass(2s);
  step(-kYear);
  pass(3s);
  const int before = world.calls("a");
  pass(5s);
  EXPECT_EQ(world.calls("a"), before + 5);
}

TEST_F(ClockSteps, ACatchUpThatRanAheadSaysSoOnceAndRepeatsNothing) {
  put("d", "schedule: every 1h\ncatchup: true\nstart_date: 2026-03-01\ntasks: {a: {command: [a]}}");
  serve_and_listen();
  step(3h);
  pass(2s);
  step(-3h);
  pass(4h);
  EXPECT_EQ(world.calls("a"), 5);
  EXPECT_EQ(log.size(), 1U);
}

}  // namespace
}  // namespace perdure
