#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "engine/base/text.hpp"
#include "engine/schedule/zone_rules.hpp"

namespace perdure {
namespace {

// cctz opens a name as a path, and takes "localtime" and "right/..." too, which mean other things on other
// machines. Every part of an IANA name starts with a capital.
bool has_shape_of_zone_name(std::string_view name) {
  constexpr std::size_t kLongestZoneName = 64;
  bool starts_part = true;
  for (const char c : name) {
    const bool follows = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') ||
                         std::string_view("/_-+").find(c) != std::string_view::npos;
    if ((c < 'A' || c > 'Z') && (starts_part || !follows)) return false;
    starts_part = c == '/';
  }
  return !starts_part && name.size() <= kLongestZoneName;
}

// Read once, and only for a suggestion.
const std::vector<std::string>& listed_zone_names() {
  static const std::vector<std::string> kListed = [] {
    std::vector<std::string> listed{"UTC"};
    std::ifstream table("/usr/share/zoneinfo/zone.tab");
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string> columns = split(line, '\t');
      if (!line.starts_with('#') && columns.size() > 2) listed.push_back(columns[2]);
    }
    return listed;
  }();
  return kListed;
}

std::string advise_on_zone_name(std::string_view name) {
  const auto city_of = [](std::string_view zone) { return lowercase(zone.substr(zone.rfind('/') + 1)); };
  std::string city = city_of(name);
  std::ranges::replace(city, ' ', '_');
  const std::vector<std::string>& listed = listed_zone_names();
  const auto same_city = std::ranges::find(listed, city, city_of);
  if (same_city != listed.end()) return fmt::format("; did you mean \"{}\"?", *same_city);
  if (listed.size() == 1) return "; use an IANA name, and check that the tzdata package is installed";
  // Short names such as "PST" or "UTC+1" are near "UTC" in spelling only.
  const std::string nearest =
      name.find('/') == std::string_view::npos ? "" : did_you_mean(name, {listed.begin(), listed.end()});
  return nearest.empty() ? "; use an IANA name such as Europe/Berlin, America/New_York or UTC" : nearest;
}

// A time that was read as UTC, taken as what the zone's clock shows.
Timestamp as_wall_clock_in(const TimeZone::Rules& rules, Timestamp shown) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(shown);
  return rules.first_reaching(cctz::convert(whole, cctz::utc_time_zone())) + (shown - whole);
}

}  // namespace

const TimeZone::Rules& TimeZone::Rules::of(const std::shared_ptr<const Rules>& rules) {
  static const Rules kUtc;
  return rules ? *rules : kUtc;
}

Result<TimeZone> TimeZone::named(std::string_view name) {
  Rules rules{std::string(name)};
  // cctz keeps each zone that it has loaded.
  if (!has_shape_of_zone_name(name) || !cctz::load_time_zone(rules.name, &rules.zone)) {
    return Error{errors::kUsage,
                 fmt::format("\"{}\" is not a time zone{}", abbreviate(name, 60), advise_on_zone_name(name))};
  }
  TimeZone zone;
  zone.rules_ = std::make_shared<const Rules>(std::move(rules));
  return zone;
}

const std::string& TimeZone::name() const { return Rules::of(rules_).name; }

std::string TimeZone::date_of(Timestamp time) const {
  return cctz::format("%E4Y-%m-%d", std::chrono::floor<std::chrono::seconds>(time), Rules::of(rules_).zone);
}

std::string TimeZone::format(Timestamp time) const {
  return cctz::format("%E4Y-%m-%dT%H:%M:%S%Ez", std::chrono::floor<std::chrono::seconds>(time),
                      Rules::of(rules_).zone);
}

Result<Timestamp> TimeZone::start_of(std::string_view text) const {
  if (const auto date = parse_date(text)) return as_wall_clock_in(Rules::of(rules_), *date);
  constexpr std::size_t kDateLength = 10;
  constexpr std::size_t kLengthToMinutes = 16;
  std::string full(text);
  if (full.size() >= kLengthToMinutes) {
    if (full[kDateLength] == ' ') full[kDateLength] = 'T';
    if (full[kLengthToMinutes] != ':') full.insert(kLengthToMinutes, ":00");
    if (const auto time = parse_timestamp(full)) return *time;
    if (const auto shown = parse_timestamp(full + "Z")) return as_wall_clock_in(Rules::of(rules_), *shown);
  }
  return Error{errors::kUsage, fmt::format("\"{}\" is not a date or a time; write it like 2026-03-01, "
                                           "2026-03-01T06:00 or 2026-03-01T06:00:00Z",
                                           abbreviate(text, 60))};
}

Result<Timestamp> TimeZone::end_of(std::string_view text) const {
  const auto date = parse_date(text);
  if (!date) return start_of(text);
  return as_wall_clock_in(Rules::of(rules_), *date + std::chrono::days(1)) - Duration(1);
}

}  // namespace perdure
