#include "engine/schedule/schedule.hpp"

#include <gtest/gtest.h>

#include "tests/support/values.hpp"

namespace perdure {
namespace {

struct TickCase {
  std::string_view schedule;
  std::string_view zone;
  std::string_view after;
  std::vector<std::string_view> ticks;  // To the minute, with their offsets.
  std::string_view anchor;
};

void expect_ticks(std::initializer_list<TickCase> cases) {
  for (const TickCase& each : cases) {
    SCOPED_TRACE(std::string(each.schedule) + " in " + std::string(each.zone) + " after " +
                 std::string(each.after));
    const TimeZone zone = *TimeZone::named(each.zone);
    const auto anchor = each.anchor.empty() ? std::nullopt : std::optional(*zone.start_of(each.anchor));
    const Result<Schedule> schedule = Schedule::parse(each.schedule, zone, anchor);
    ASSERT_TRUE(schedule) << schedule.error().message;
    std::optional<Timestamp> previous;
    for (const std::string_view expected : each.ticks) {
      const Timestamp tick =
          schedule->next_after(previous.value_or(*zone.start_of(each.after))).value_or(Timestamp());
      EXPECT_EQ(zone.format(tick), std::string(expected).insert(16, ":00"));
      EXPECT_EQ(schedule->latest_until(tick), tick);
      EXPECT_TRUE(!previous || schedule->latest_until(tick - Duration(1)) == previous);
      previous = tick;
    }
  }
}

TEST(ScheduleTicks, AFixedTimeFiresOnceADayAcrossClockChanges) {
  expect_ticks({
      {"30 2 * * *",
       "Europe/Berlin",
       "2026-03-28",
       {"2026-03-28T02:30+01:00", "2026-03-29T03:00+02:00", "2026-03-30T02:30+02:00"}},
      {"30 2 * * *",
       "Europe/Berlin",
       "2026-10-24",
       {"2026-10-24T02:30+02:00", "2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"}},
      {"*/20 2,3 * * *", "Europe/Berlin", "2026-03-29", {"2026-03-29T03:00+02:00", "2026-03-29T03:20+02:00"}},
      {"15 2 * * *",
       "Australia/Lord_Howe",
       "2026-10-04",
       {"2026-10-04T02:30+11:00", "2026-10-05T02:15+11:00"}},
      {"45 1 * * *",
       "Australia/Lord_Howe",
       "2026-04-05",
       {"2026-04-05T01:45+11:00", "2026-04-06T01:45+10:30"}},
      {"@daily", "America/Sao_Paulo", "2018-11-03", {"2018-11-04T01:00-02:00", "2018-11-05T00:00-02:00"}},
      {"@daily", "Pacific/Apia", "2011-12-29", {"2011-12-31T00:00+14:00", "2012-01-01T00:00+14:00"}},
  });
}

TEST(ScheduleTicks, EveryHourFollowsElapsedTime) {
  expect_ticks({
      {"30 * * * *",
       "Europe/Berlin",
       "2026-03-29T01:00",
       {"2026-03-29T01:30+01:00", "2026-03-29T03:30+02:00"}},
      {"30 0-23 * * *",
       "Europe/Berlin",
       "2026-10-25T01:59",
       {"2026-10-25T02:30+02:00", "2026-10-25T02:30+01:00", "2026-10-25T03:30+01:00"}},
      {"45 * * * *",
       "Australia/Lord_Howe",
       "2026-04-05T01:00",
       {"2026-04-05T01:45+11:00", "2026-04-05T01:45+10:30"}},
  });
}

TEST(ScheduleTicks, FieldsAndNames) {
  expect_ticks({
      {"0 0 29 feb *", "UTC", "2095-01-01", {"2096-02-29T00:00+00:00", "2104-02-29T00:00+00:00"}},
      {"0 0 31 * *", "UTC", "2026-01-31", {"2026-03-31T00:00+00:00", "2026-05-31T00:00+00:00"}},
      {"0 9 * * SAT-Sun",
       "UTC",
       "2026-03-02",
       {"2026-03-07T09:00+00:00", "2026-03-08T09:00+00:00", "2026-03-14T09:00+00:00"}},
      {" 0\t9  * * 7 ", "UTC", "2026-03-02", {"2026-03-08T09:00+00:00"}},
      {"0 0 30 February monday", "UTC", "2026-01-01", {"2026-02-02T00:00+00:00"}},
      {"50/5 1 * * *",
       "UTC",
       "2026-01-01",
       {"2026-01-01T01:50+00:00", "2026-01-01T01:55+00:00", "2026-01-02T01:50+00:00"}},
      {"@hourly", "Asia/Kathmandu", "2026-03-02", {"2026-03-02T01:00+05:45"}},
      {"@midnight", "UTC", "2026-03-02", {"2026-03-03T00:00+00:00"}},
      {"@weekly", "UTC", "2026-03-02", {"2026-03-08T00:00+00:00"}},
      {"@monthly", "UTC", "2026-03-02", {"2026-04-01T00:00+00:00"}},
      {"@yearly", "UTC", "2026-03-02", {"2027-01-01T00:00+00:00"}},
      {"@Annually", "UTC", "2026-03-02", {"2027-01-01T00:00+00:00"}},
  });
}

TEST(ScheduleTicks, Intervals) {
  expect_ticks({
      {"every 15m", "UTC", "2026-03-02T00:07", {"2026-03-02T00:15+00:00", "2026-03-02T00:30+00:00"}},
      {"every 90m",
       "Europe/Berlin",
       "2020-01-01",
       {"2026-03-29T00:00+01:00", "2026-03-29T01:30+01:00", "2026-03-29T04:00+02:00"},
       "2026-03-29"},
      {"every 1d", "Europe/Berlin", "2026-03-28", {"2026-03-29T00:00+01:00", "2026-03-30T00:00+02:00"}},
      {"every 2 days",
       "Europe/Berlin",
       "2026-03-28",
       {"2026-03-29T03:00+02:00", "2026-03-31T02:30+02:00"},
       "2026-03-01T02:30"},
      {"every 1d",
       "Europe/Berlin",
       "2026-10-25",
       {"2026-10-25T02:30+02:00", "2026-10-26T02:30+01:00"},
       "2020-01-01T02:30"},
      {"every 1d",
       "America/Sao_Paulo",
       "2018-11-01",
       {"2018-11-04T01:00-02:00", "2018-11-05T00:00-02:00"},
       "2018-11-04"},
      {"every 1d", "Pacific/Apia", "2011-12-29", {"2011-12-31T00:00+14:00", "2012-01-01T00:00+14:00"}},
  });
}

TEST(ScheduleTicks, EndWithTheYearsThatCanBeWritten) {
  for (const std::string_view text : {"every 1s", "every 1d", "* * * * *", "0 0 29 2 *"}) {
    const Schedule schedule = *Schedule::parse(text, *TimeZone::named("Europe/Berlin"), std::nullopt);
    EXPECT_EQ(schedule.next_after(Timestamp::max()), std::nullopt) << text;
    EXPECT_EQ(schedule.latest_until(Timestamp::min()), std::nullopt) << text;
    EXPECT_TRUE(schedule.latest_until(Timestamp::max()) && schedule.next_after(Timestamp::min())) << text;
  }
}

TEST(ScheduleTicks, ACalendarIncludesItsStartAndItsEnd) {
  const TimeZone utc;
  const auto day = [&](std::string_view text) { return *utc.start_of(text); };
  const Calendar calendar{utc, *Schedule::parse("@daily", utc, std::nullopt), day("2026-03-02"),
                          day("2026-03-04")};
  EXPECT_EQ(calendar.next_after(Timestamp::min()), day("2026-03-02"));
  EXPECT_EQ(calendar.next_after(day("2026-03-02")), day("2026-03-03"));
  EXPECT_EQ(calendar.next_after(day("2026-03-03")), day("2026-03-04"));
  EXPECT_EQ(calendar.next_after(day("2026-03-04")), std::nullopt);
  EXPECT_EQ(calendar.latest_until(Timestamp::max()), day("2026-03-04"));
  EXPECT_EQ(calendar.latest_until(day("2026-03-02")), day("2026-03-02"));
  EXPECT_EQ(calendar.latest_until(day("2026-03-02") - Duration(1)), std::nullopt);
  EXPECT_EQ(Calendar().next_after(day("2026-03-02")), std::nullopt);
}

TEST(ScheduleText, SaysWhatIsWrong) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> cases{
      {"", "has 0 fields"},
      {"0 0 6 * * *", "every 30s"},
      {"daily", "@daily"},
      {"@once", "perdure trigger"},
      {"@reboot", "is unknown"},
      {"60 * * * *", "minute must be from 0 to 59"},
      {"-1 * * * *", "minute must be"},
      {"0 24 * * *", "hour must be from 0 to 23"},
      {"0 0 0 * *", "from 1 to 31"},
      {"0 0 32 * *", "from 1 to 31"},
      {"0 0 * 13 *", "or jan to dec"},
      {"0 0 * * 8", "from 0 to 7"},
      {"0 0 * * wen", "or sun to sat"},
      {"0 0 L * *", "L, W, #"},
      {"0 0 15W * *", "L, W, #"},
      {"0 0 * * 5L", "L, W, #"},
      {"0 0 * * fri#2", "L, W, #"},
      {"0 0 ? * mon", "write *"},
      {"*/0 * * * *", "a step"},
      {"*/90 * * * *", "every 90m"},
      {"1/ * * * *", "a step"},
      {"1- * * * *", "minute must be"},
      {"/5 * * * *", "minute must be"},
      {"99999999999 * * * *", "minute must be"},
      {"1,,2 * * * *", "stray comma"},
      {"1, * * * *", "stray comma"},
      {"0 22-2 * * *", "write 22-23,0-2"},
      {"0 0 30 2 *", "never fires"},
      {"0 0 31 4,6 *", "never fires"},
      {"every", "not a duration"},
      {"every monday", "not a duration"},
      {"every 0s", "at least 1s"},
      {"every 999ms", "at least 1s"},
      {"every 1.5s", "whole number of seconds"},
  };
  for (const auto& [text, message] : cases) {
    const Result<Schedule> schedule = Schedule::parse(text, TimeZone(), std::nullopt);
    ASSERT_FALSE(schedule) << text;
    EXPECT_TRUE(contains(schedule.error().message, message));
  }
}

TEST(TimeZones, OnlyIanaNamesLoad) {
  const std::initializer_list<std::pair<std::string_view, std::string_view>> cases{
      {"europe/berlin", "\"Europe/Berlin\"?"},
      {"Europe/Berln", "\"Europe/Berlin\"?"},
      {"New York", "\"America/New_York\"?"},
      {"utc", "\"UTC\"?"},
      {"UTC+1", "an IANA name"},
      {"", "an IANA name"},
      {"localtime", "not a time zone"},
      {"Europe", "not a time zone"},
      {"right/UTC", "not a time zone"},
      {"Europe/../UTC", "not a time zone"},
      {"/usr/share/zoneinfo/UTC", "not a time zone"},
  };
  for (const auto& [name, message] : cases) {
    const Result<TimeZone> zone = TimeZone::named(name);
    ASSERT_FALSE(zone) << name;
    EXPECT_TRUE(contains(zone.error().message, message));
  }
  for (const char* name : {"UTC", "Etc/GMT+5", "America/Argentina/Buenos_Aires", "America/Port-au-Prince"}) {
    EXPECT_EQ(TimeZone::named(name)->name(), name);
  }
}

TEST(TimeZones, ReadDatesAndTimes) {
  const TimeZone berlin = *TimeZone::named("Europe/Berlin");
  EXPECT_EQ(format_timestamp(*berlin.start_of("2026-10-25")), "2026-10-24T22:00:00.000Z");
  EXPECT_EQ(format_timestamp(*berlin.end_of("2026-10-25")), "2026-10-25T22:59:59.999Z");
  EXPECT_EQ(berlin.date_of(*berlin.start_of("2026-10-25")), "2026-10-25");
  for (const char* text :
       {"2026-07-01 06:00", "2026-07-01T06:00:00", "2026-07-01t04:00z", "2026-07-01T00:00:00-04:00"}) {
    EXPECT_EQ(format_timestamp(*berlin.end_of(text)), "2026-07-01T04:00:00.000Z") << text;
  }
  for (const char* text :
       {"", "2026-02-30", "1.3.2026", "2026-07-01T06", "2026-07-01T25:00", "2026-07-01T06:00 CET"}) {
    EXPECT_FALSE(berlin.start_of(text) || berlin.end_of(text)) << text;
  }
}

}  // namespace
}  // namespace perdure
