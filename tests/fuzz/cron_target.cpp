// The input's lines are a schedule, a zone, a time to look from, and a start. After the line "zone", any name
// of a zone is looked up.

#include <numeric>

#include "engine/schedule/schedule.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

template <class T>
std::optional<T> unless_refused(const Result<T>& result, std::string_view text) {
  if (result) return *result;
  require(result.error().type == errors::kUsage, result.error().type);
  if (is_utf8(text)) require_message(result.error().message);
  return std::nullopt;
}

// Any other name stands for one of these, since advice on a wrong name takes longer than all the rest.
constexpr auto kAwkwardZones =
    names("UTC", "Africa/Casablanca", "America/Havana", "America/Juneau", "America/New_York",
          "America/Sao_Paulo", "America/St_Johns", "Antarctica/Troll", "Asia/Kathmandu", "Asia/Manila",
          "Australia/Lord_Howe", "Europe/Berlin", "Europe/Dublin", "Pacific/Apia", "Pacific/Kwajalein");

TimeZone awkward_zone_for(std::string_view name) {
  if (std::ranges::count(kAwkwardZones, name) > 0) return *TimeZone::named(name);
  return *TimeZone::named(
      kAwkwardZones.at(std::accumulate(name.begin(), name.end(), 0U) % kAwkwardZones.size()));
}

std::string tick_text(std::optional<Timestamp> tick) { return tick ? format_timestamp(*tick) : "none"; }

// Looking forward and looking back find the same ticks.
void check_ticks_around(const Calendar& calendar, Timestamp time) {
  std::optional<Timestamp> before = calendar.latest_until(time);
  require(!before || *before <= time, tick_text(before));
  if (before) require_same(tick_text(calendar.next_after(*before)), tick_text(calendar.next_after(time)));
  for (int ticks = 0; ticks < 4; ++ticks) {
    const std::optional<Timestamp> next = calendar.next_after(time);
    if (!next) return;
    require(*next > time && *next >= calendar.start.value_or(*next), tick_text(next));
    require(*next == std::chrono::floor<std::chrono::seconds>(*next), tick_text(next));
    require_same(tick_text(calendar.latest_until(*next)), tick_text(next));
    require_same(tick_text(calendar.latest_until(*next - Duration(1))), tick_text(before));
    before = next;
    time = *next;
  }
}

void check_zone_at(const TimeZone& zone, Timestamp time) {
  using std::chrono::year;
  // Until 1972 some offsets had seconds, which RFC 3339 cannot write.
  if (time < std::chrono::sys_days(year(1973) / 1 / 1) || time > std::chrono::sys_days(year(9999) / 1 / 1))
    return;
  const auto read = zone.start_of(zone.format(time));
  require(read && *read == std::chrono::floor<std::chrono::seconds>(time), zone.format(time));
  const auto first = zone.start_of(zone.date_of(time));
  const auto last = zone.end_of(zone.date_of(time));
  require(first && last && *first <= time && *first < *last, zone.date_of(time));
  require_same(zone.date_of(*first), zone.date_of(time));
}

}  // namespace

void fuzz_cron(std::string_view input) {
  const std::string_view text = take_input_part(input);
  const std::string_view zone_name = take_input_part(input);
  const std::string_view from = take_input_part(input);
  const std::string_view start = take_input_part(input);

  Calendar calendar;
  calendar.zone = text == "zone" ? unless_refused(TimeZone::named(zone_name), zone_name).value_or(TimeZone())
                                 : awkward_zone_for(zone_name);
  calendar.start = unless_refused(calendar.zone.start_of(start), start);
  const Timestamp time = unless_refused(calendar.zone.start_of(from), from).value_or(Timestamp());
  check_zone_at(calendar.zone, time);

  calendar.schedule = unless_refused(Schedule::parse(text, calendar.zone, calendar.start), text);
  if (!calendar.schedule) return;
  require(calendar.start || calendar.next_after(Timestamp()), "it never fires");
  check_ticks_around(calendar, time);
  const auto again = Schedule::parse(calendar.schedule->text(), calendar.zone, calendar.start);
  require(again && again->next_after(time) == calendar.schedule->next_after(time));
}

}  // namespace perdure
