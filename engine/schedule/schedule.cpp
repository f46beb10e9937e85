#include "engine/schedule/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <variant>

#include "engine/base/text.hpp"
#include "engine/schedule/cron.hpp"
#include "engine/schedule/zone_rules.hpp"

namespace perdure {
namespace {

using WallClockLookup = cctz::time_zone::civil_lookup;
constexpr std::chrono::seconds kOneSecond(1);

// Ticks fall in the years that RFC 3339 can write.
constexpr WholeSecond kEarliestTick = std::chrono::sys_days(std::chrono::year(1) / 1 / 1);
constexpr WholeSecond kLatestTick = std::chrono::sys_days(std::chrono::year(10'000) / 1 / 1) - kOneSecond;

// Each kind of tick below gives the first one at or after a second, and the last one at or before it.

// Cron at certain hours. A time in a gap fires as the gap ends, and one in a fold fires on the first pass.
struct TimeOfDayTicks {
  Cron cron;

  WholeSecond first_from(const TimeZone::Rules& rules, WholeSecond from) const {
    for (cctz::civil_minute minute(rules.wall_clock(from - kOneSecond));; ++minute) {
      minute = cron.first_from(minute);
      if (const WholeSecond tick = rules.first_reaching(minute); tick >= from) return tick;
    }
  }

  std::optional<WholeSecond> last_until(const TimeZone::Rules& rules, WholeSecond until) const {
    const WallClockLookup now = rules.zone.lookup(rules.wall_clock(until));
    if (now.kind == WallClockLookup::REPEATED && until >= now.trans) until = now.trans - kOneSecond;
    return rules.first_reaching(cron.last_until(cctz::civil_minute(rules.wall_clock(until))));
  }
};

// Cron at every hour. It fires whenever the clock shows a match: never in a gap, and twice in a fold.
struct EveryHourTicks {
  Cron cron;

  WholeSecond first_from(const TimeZone::Rules& rules, WholeSecond from) const {
    const cctz::civil_second shown = rules.wall_clock(from);
    const WallClockLookup now = rules.zone.lookup(shown);
    const WallClockLookup match = rules.zone.lookup(cron.first_from(cctz::civil_minute(shown - 1) + 1));
    const WholeSecond tick = match.pre >= from ? match.pre : match.post;
    const bool before_fold = now.kind == WallClockLookup::REPEATED && from < now.trans;
    if (before_fold && tick >= now.trans) return first_from(rules, now.trans);
    return match.kind == WallClockLookup::SKIPPED ? first_from(rules, match.trans) : tick;
  }

  std::optional<WholeSecond> last_until(const TimeZone::Rules& rules, WholeSecond until) const {
    const cctz::civil_second shown = rules.wall_clock(until);
    const WallClockLookup now = rules.zone.lookup(shown);
    const WallClockLookup match = rules.zone.lookup(cron.last_until(cctz::civil_minute(shown)));
    const WholeSecond tick = match.post <= until ? match.post : match.pre;
    const bool after_fold = now.kind == WallClockLookup::REPEATED && until >= now.trans;
    if (after_fold && tick < now.trans) return last_until(rules, now.trans - kOneSecond);
    if (match.kind == WallClockLookup::SKIPPED) return last_until(rules, match.trans - kOneSecond);
    return tick;
  }
};

// `every DURATION`. Tick 0 is the anchor.
struct IntervalTicks {
  WholeSecond anchor;
  std::chrono::seconds length;
  std::optional<cctz::civil_second> on_wall_clock;  // The anchor as the clock shows it, for whole days.

  WholeSecond tick(const TimeZone::Rules& rules, std::int64_t number) const {
    if (!on_wall_clock || number == 0) return anchor + number * length;
    return rules.first_reaching(*on_wall_clock + number * length.count());
  }

  // How many ticks are at or before the time. Clock changes put the estimate off by a tick or two.
  std::int64_t count_until(const TimeZone::Rules& rules, WholeSecond until) const {
    if (until < anchor) return 0;
    std::int64_t count = (until - anchor) / length;
    while (tick(rules, count) > until) --count;
    while (tick(rules, count) <= until) ++count;
    return count;
  }

  WholeSecond first_from(const TimeZone::Rules& rules, WholeSecond from) const {
    return tick(rules, count_until(rules, from - kOneSecond));
  }

  std::optional<WholeSecond> last_until(const TimeZone::Rules& rules, WholeSecond until) const {
    const std::int64_t count = count_until(rules, until);
    return count == 0 ? std::nullopt : std::optional(tick(rules, count - 1));
  }
};

Result<IntervalTicks> read_interval_ticks(std::string_view text, const TimeZone::Rules& rules,
                                          std::optional<Timestamp> start) {
  PERDURE_ASSIGN(const Duration length, parse_duration(text));
  if (length < kOneSecond || length % kOneSecond != Duration::zero()) {
    return Error{errors::kUsage, fmt::format("an interval is a whole number of seconds, at least 1s, not {}",
                                             abbreviate(text, 60))};
  }
  IntervalTicks ticks{std::chrono::ceil<std::chrono::seconds>(start.value_or(Timestamp())),
                      std::chrono::floor<std::chrono::seconds>(length)};
  if (length % std::chrono::days(1) != Duration::zero()) return ticks;
  if (!start) ticks.anchor = rules.first_reaching(cctz::civil_day(1970, 1, 1));
  const cctz::civil_second shown = rules.wall_clock(ticks.anchor);
  // A day that starts late, after a gap, still anchors the later ticks at midnight.
  const cctz::civil_second midnight = cctz::civil_day(shown);
  ticks.on_wall_clock = rules.first_reaching(midnight) == ticks.anchor ? midnight : shown;
  return ticks;
}

std::optional<Timestamp> if_tick_in_range(std::optional<WholeSecond> tick) {
  if (!tick || *tick < kEarliestTick || *tick > kLatestTick) return std::nullopt;
  return *tick;
}

WholeSecond second_near_ticks(Timestamp time) {
  return std::chrono::floor<std::chrono::seconds>(
      std::clamp<Timestamp>(time, kEarliestTick - kOneSecond, kLatestTick));
}

}  // namespace

struct Schedule::Pattern {
  std::string text;
  TimeZone::Rules rules;
  std::variant<TimeOfDayTicks, EveryHourTicks, IntervalTicks> ticks;
};

Result<Schedule> Schedule::parse(std::string_view text, const TimeZone& zone,
                                 std::optional<Timestamp> anchor) {
  constexpr std::string_view kEvery = "every";
  text = trim(text);
  Pattern pattern{std::string(text), TimeZone::Rules::of(zone.rules_)};
  if (lowercase(text).starts_with(kEvery)) {
    PERDURE_ASSIGN(pattern.ticks,
                   read_interval_ticks(trim(text.substr(kEvery.size())), pattern.rules, anchor));
  } else {
    PERDURE_ASSIGN(const Cron cron, Cron::parse(text));
    if (cron.covers_every_hour()) {
      pattern.ticks = EveryHourTicks{cron};
    } else {
      pattern.ticks = TimeOfDayTicks{cron};
    }
  }
  Schedule schedule;
  schedule.pattern_ = std::make_shared<const Pattern>(std::move(pattern));
  return schedule;
}

const std::string& Schedule::text() const { return pattern_->text; }

std::optional<Timestamp> Schedule::next_after(Timestamp time) const {
  const WholeSecond from = second_near_ticks(time) + kOneSecond;
  return if_tick_in_range(std::visit(
      [&](const auto& ticks) { return ticks.first_from(pattern_->rules, from); }, pattern_->ticks));
}

std::optional<Timestamp> Schedule::latest_until(Timestamp time) const {
  const WholeSecond until = second_near_ticks(time);
  return if_tick_in_range(std::visit(
      [&](const auto& ticks) { return ticks.last_until(pattern_->rules, until); }, pattern_->ticks));
}

std::optional<Timestamp> Calendar::next_after(Timestamp time) const {
  if (!schedule) return std::nullopt;
  const auto tick = schedule->next_after(start && time < *start ? *start - Duration(1) : time);
  return tick && end && *tick > *end ? std::nullopt : tick;
}

std::optional<Timestamp> Calendar::latest_until(Timestamp time) const {
  if (!schedule) return std::nullopt;
  const auto tick = schedule->latest_until(std::min(time, end.value_or(time)));
  return tick && start && *tick < *start ? std::nullopt : tick;
}

}  // namespace perdure
