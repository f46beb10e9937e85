// Random cron expressions against a reference that watches a wall clock minute by minute.

#include <cctz/time_zone.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <random>

#include "engine/schedule/schedule.hpp"

namespace perdure {
namespace {

struct DrawnCronField {
  std::string text;
  std::bitset<64> values;
};

// Ranges start at `likely` half of the time, so that ticks fall on the clock change.
DrawnCronField draw_cron_field(std::mt19937& random, int least, int most, int likely, int percent_any) {
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
  };
  if (between(1, 100) <= percent_any) return {"*", std::bitset<64>().set()};
  DrawnCronField field;
  for (int parts = between(1, 3); parts > 0; --parts) {
    const int form = between(0, 4);
    int first = between(0, 1) == 0 ? likely : between(least, most);
    int last = form < 2 ? first : between(first, most);
    const int step = form < 3 ? 1 : between(2, most / 2);
    if (form == 4) std::tie(first, last) = std::pair(least, most);
    field.text += form < 2 ? std::to_string(first) : form == 4 ? "*" : fmt::format("{}-{}", first, last);
    field.text += (step > 1 ? fmt::format("/{}", step) : "") + (parts > 1 ? "," : "");
    for (int value = first; value <= last; value += step) field.values.set(static_cast<std::size_t>(value));
  }
  return field;
}

struct ClockReading {
  Timestamp time;
  std::array<std::size_t, 5> fields;  // In cron's order.
  bool shown;                         // False for a minute that the clock jumped over at this time.
  bool is_new;                        // The clock had not reached it before.
};

std::vector<ClockReading> watch_clock(const std::string& zone_name, Timestamp from, Timestamp to) {
  cctz::time_zone zone;
  EXPECT_TRUE(cctz::load_time_zone(zone_name, &zone));
  const auto fields_of = [](cctz::civil_minute minute) {
    const cctz::civil_day a_sunday(1970, 1, 4);
    const auto index = [](auto value) { return static_cast<std::size_t>(value); };
    return std::array{index(minute.minute()), index(minute.hour()), index(minute.day()),
                      index(minute.month()), index((cctz::civil_day(minute) - a_sunday) % 7)};
  };
  std::vector<ClockReading> readings;
  cctz::civil_minute unreached(cctz::convert(from, zone));
  for (Timestamp time = from; time < to; time += std::chrono::minutes(1)) {
    const cctz::civil_minute shown(cctz::convert(time, zone));
    for (; unreached < shown; ++unreached) readings.push_back({time, fields_of(unreached), false, true});
    readings.push_back({time, fields_of(shown), true, shown == unreached});
    if (shown == unreached) ++unreached;
  }
  return readings;
}

std::vector<Timestamp> ticks_by_watching(const std::array<DrawnCronField, 5>& cron,
                                         const std::vector<ClockReading>& readings) {
  const bool every_hour = (cron[1].values << 40).count() == 24;
  const bool either_day = cron[2].text != "*" && cron[4].text != "*";
  std::vector<Timestamp> ticks;
  for (const ClockReading& reading : readings) {
    const auto has = [&](std::size_t field) { return cron[field].values[reading.fields[field]]; };
    if (!has(0) || !has(1) || !has(3) || !(every_hour ? reading.shown : reading.is_new)) continue;
    const bool weekday = has(4) || (reading.fields[4] == 0 && cron[4].values[7]);
    if (either_day ? !has(2) && !weekday : !has(2) || !weekday) continue;
    if (ticks.empty() || ticks.back() != reading.time) ticks.push_back(reading.time);
  }
  return ticks;
}

struct WatchedChange {
  const char* zone;
  const char* time;  // Of the change.
  int hour;          // That it skips or repeats.
};

constexpr auto kWatchedChanges = std::to_array<WatchedChange>({
    {"Europe/Berlin", "2026-03-29T01:00:00Z", 2},
    {"Europe/Berlin", "2026-10-25T01:00:00Z", 2},
    {"America/New_York", "2100-11-07T06:00:00Z", 1},
    {"Australia/Lord_Howe", "2026-04-04T15:00:00Z", 1},
    {"Australia/Lord_Howe", "2026-10-03T15:30:00Z", 2},
    {"America/Sao_Paulo", "2018-11-04T03:00:00Z", 0},
    {"America/Sao_Paulo", "2018-02-18T02:00:00Z", 23},
    {"America/St_Johns", "2006-10-29T02:31:00Z", 23},
    {"Antarctica/Troll", "2024-10-27T01:00:00Z", 1},
    {"Pacific/Apia", "2011-12-30T10:00:00Z", 0},
    {"Asia/Kathmandu", "2028-02-29T12:00:00Z", 0},
    {"UTC", "2027-01-01T00:00:00Z", 0},
});

TEST(CronProperty, AgreesWithWatchingTheClock) {
  using namespace std::chrono_literals;
  std::mt19937 random(14);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::size_t compared = 0;
  for (const WatchedChange& change : kWatchedChanges) {
    const Timestamp middle = *parse_timestamp(change.time);
    const Timestamp from = middle - 60h;
    const Timestamp to = middle + 60h;
    const std::vector<ClockReading> readings = watch_clock(change.zone, from, to);
    const auto today = readings[readings.size() / 2].fields;
    for (int round = 0; round < 100; ++round) {
      const std::array cron{draw_cron_field(random, 0, 59, 30, 10),
                            draw_cron_field(random, 0, 23, change.hour, 35),
                            draw_cron_field(random, 1, 31, static_cast<int>(today[2]), 60),
                            draw_cron_field(random, 1, 12, static_cast<int>(today[3]), 70),
                            draw_cron_field(random, 0, 7, 7, 60)};
      const std::string text =
          fmt::format("{} {} {} {} {}", cron[0].text, cron[1].text, cron[2].text, cron[3].text, cron[4].text);
      const std::vector<Timestamp> ticks = ticks_by_watching(cron, readings);
      const Result<Schedule> schedule = Schedule::parse(text, *TimeZone::named(change.zone), std::nullopt);
      ASSERT_TRUE(schedule || ticks.empty()) << text;
      for (int probe = 0; schedule && probe < 60; ++probe) {
        const auto reach = probe % 3 == 0 ? 3000U : 150U;  // In minutes.
        const Timestamp time =
            middle +
            std::chrono::minutes(static_cast<int>(random() % (2 * reach)) - static_cast<int>(reach)) +
            std::array<Duration, 4>{0s, -1us, 1us, 30s}[random() % 4];
        const auto later = std::ranges::upper_bound(ticks, time);
        const Timestamp next = schedule->next_after(time).value_or(Timestamp::min());
        const Timestamp latest = schedule->latest_until(time).value_or(Timestamp::max());
        ASSERT_TRUE((later == ticks.end() ? next >= to : next == *later) &&
                    (later == ticks.begin() ? latest < from : latest == *(later - 1)))
            << text << " in " << change.zone << " at " << format_timestamp(time) << " gave "
            << format_timestamp(latest) << " and " << format_timestamp(next);
        if (later != ticks.end() && later != ticks.begin()) ++compared;
      }
    }
  }
  EXPECT_GT(compared, 30'000U);
}

}  // namespace
}  // namespace perdure
