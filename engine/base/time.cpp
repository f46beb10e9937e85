#include "engine/base/time.hpp"

#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

struct TimeUnit {
  Duration length;
  std::array<std::string_view, 5> spellings;  // The first is the one written.
};

constexpr std::array<TimeUnit, 6> kTimeUnits{{
    {7 * 24h, {"w", "week", "weeks"}},
    {24h, {"d", "day", "days"}},
    {1h, {"h", "hr", "hrs", "hour", "hours"}},
    {1min, {"m", "min", "mins", "minute", "minutes"}},
    {1s, {"s", "sec", "secs", "second", "seconds"}},
    {1ms, {"ms", "millisecond", "milliseconds"}},
}};

// Removes and returns the leading characters that are in the set, and the spaces after them.
std::string_view take_run_of(std::string_view& text, std::string_view set) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(set));
  text = trim(text.substr(taken.size()));
  return taken;
}

std::optional<Duration> unit_named(std::string_view name) {
  for (const TimeUnit& unit : kTimeUnits) {
    if (!name.empty() && std::ranges::find(unit.spellings, name) != unit.spellings.end()) return unit.length;
  }
  return std::nullopt;
}

bool starts_with_date(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00";
  return text.size() >= kShape.size() &&
         std::ranges::equal(kShape, text.substr(0, kShape.size()), [](char shape, char c) {
           return shape == '-' ? c == '-' : c >= '0' && c <= '9';
         });
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return Error{errors::kUsage, fmt::format("\"{}\" {}", abbreviate(text, 60), why)};
  };
  constexpr std::string_view kMalformed = "is not a duration; write it like 90s, 5m, 1h30m or 2d";
  const std::string lower = lowercase(text);
  std::string_view rest = trim(lower);
  double total = 0;
  bool first = true;
  do {
    const std::string_view digits = take_run_of(rest, "0123456789.");
    const std::string_view word = take_run_of(rest, "abcdefghijklmnopqrstuvwxyz");
    double amount = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), amount);
    const std::optional<Duration> unit = first && word.empty() && rest.empty() ? 1s : unit_named(word);
    if (error != std::errc() || end != digits.end() || !unit) return refuse(kMalformed);
    total += amount * static_cast<double>(unit->count());
    first = false;
  } while (!rest.empty());
  if (total > static_cast<double>(Duration(std::chrono::years(100)).count())) {
    return refuse("is longer than 100 years, the longest duration");
  }
  return Duration(std::llround(total));
}

std::string format_duration(Duration duration) {
  std::string text;
  for (const TimeUnit& unit : kTimeUnits) {
    if (duration < unit.length || unit.length > 24h) continue;
    text += fmt::format("{}{}", duration / unit.length, unit.spellings[0]);
    duration %= unit.length;
  }
  return text.empty() ? "0s" : text;
}

std::string format_timestamp(Timestamp time) {
  const std::chrono::hh_mm_ss clock(
      std::chrono::floor<std::chrono::milliseconds>(time - std::chrono::floor<std::chrono::days>(time)));
  return fmt::format("{}T{:02}:{:02}:{:02}.{:03}Z", format_date(time), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

Result<Timestamp> parse_timestamp(std::string_view text) {
  if (auto date = parse_date(text)) return date;
  Timestamp time;
  // RFC 3339 allows either case; Debian 12's cctz has no %ET and takes only a capital Z.
  std::string capitals(text);
  std::ranges::replace(capitals, 't', 'T');
  std::ranges::replace(capitals, 'z', 'Z');
  // cctz stops at a NUL. An offset or a leap second can lead into a year that could not be written again.
  if (starts_with_date(text) && text.find('\0') == std::string_view::npos &&
      cctz::parse("%Y-%m-%dT%H:%M:%E*S%Ez", capitals, cctz::utc_time_zone(), &time) &&
      starts_with_date(format_date(time))) {
    return time;
  }
  return Error{errors::kUsage,
               fmt::format("\"{}\" is not a time; write it like 2026-03-01 or 2026-03-01T06:00:00Z",
                           abbreviate(text, 60))};
}

std::string format_date(Timestamp time) {
  const std::chrono::year_month_day date(std::chrono::floor<std::chrono::days>(time));
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()));
}

Result<Timestamp> parse_date(std::string_view text) {
  Timestamp time;
  if (text.size() == 10 && starts_with_date(text) &&
      cctz::parse("%Y-%m-%d", std::string(text), cctz::utc_time_zone(), &time)) {
    return time;
  }
  return Error{errors::kUsage, fmt::format("\"{}\" is not a date; write it as YYYY-MM-DD, like 2026-03-01",
                                           abbreviate(text, 60))};
}

}  // namespace perdure
