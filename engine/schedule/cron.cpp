#include "engine/schedule/cron.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "engine/base/names.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr auto kCronMonths = names("january", "february", "march", "april", "may", "june", "july", "august",
                                   "september", "october", "november", "december");
constexpr auto kCronWeekdays =
    names("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday");
constexpr int kDaysInWeek = 7;

struct CronField {
  std::string_view name;
  int least;
  int most;
  std::span<const std::string_view> words;  // For the values from `least` on.

  bool is_weekday() const { return words.size() == kCronWeekdays.size(); }
};

constexpr std::array<CronField, 5> kCronFields{{
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12, kCronMonths},
    {"day of the week", 0, kDaysInWeek, kCronWeekdays},
}};

struct CronPreset {
  std::string_view name;
  std::string_view fields;
};

constexpr auto kCronPresets = std::to_array<CronPreset>({
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
});

bool cron_holds(std::uint64_t values, int value) { return ((values >> value) & 1U) != 0; }

template <class... Args>
Error cron_fault(fmt::format_string<Args...> pattern, Args&&... args) {
  return {errors::kUsage, fmt::format(pattern, std::forward<Args>(args)...)};
}

std::optional<int> cron_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// The likes of "?", "L", "15W", "5L" and "fri#2".
bool is_quartz_form(std::string_view text) {
  if (text.find_first_of("?#") != std::string_view::npos) return true;
  const std::string_view letters = text.substr(std::min(text.find_first_not_of("0123456789"), text.size()));
  return letters == "l" || letters == "w" || letters == "lw";
}

Result<int> read_cron_value(std::string_view text, const CronField& field) {
  const std::optional<int> number = cron_number(text);
  if (number && *number >= field.least && *number <= field.most) return *number;
  const auto word = std::ranges::find_if(
      field.words, [&](std::string_view full) { return text == full || text == full.substr(0, 3); });
  if (word != field.words.end()) return field.least + static_cast<int>(word - field.words.begin());
  if (is_quartz_form(text)) {
    return cron_fault("the {} uses one of L, W, # and ?, which this cron does not have; {}", field.name,
                      text == "?" ? "write * for any value" : "run on more days, and pick one with \"when\"");
  }
  const std::string words = field.words.empty() ? ""
                                                : fmt::format(", or {} to {}", field.words[0].substr(0, 3),
                                                              field.words.back().substr(0, 3));
  return cron_fault("the {} must be from {} to {}{}, not \"{}\"", field.name, field.least, field.most, words,
                    abbreviate(text, 20));
}

// `*`, `A` or `A-B`, with or without `/STEP`.
Result<std::uint64_t> read_cron_range(std::string_view text, const CronField& field) {
  const std::size_t slash = text.find('/');
  const bool has_step = slash != std::string_view::npos;
  const int step = has_step ? cron_number(text.substr(slash + 1)).value_or(0) : 1;
  const int longest_step = field.least == 0 && !field.is_weekday() ? field.most + 1 : field.most;
  if (step < 1 || step > longest_step) {
    return cron_fault("a step in the {} must be from 1 to {}; for other intervals write, say, \"every 90m\"",
                      field.name, longest_step);
  }
  const std::string_view range = text.substr(0, slash);
  int first = field.least;
  int last = field.is_weekday() ? kDaysInWeek - 1 : field.most;
  if (range != "*") {
    const std::size_t dash = range.find('-', 1);
    PERDURE_ASSIGN(first, read_cron_value(range.substr(0, dash), field));
    if (dash != std::string_view::npos) {
      PERDURE_ASSIGN(last, read_cron_value(range.substr(dash + 1), field));
      if (field.is_weekday() && last == 0 && first > 0) last = kDaysInWeek;  // As in sat-sun.
    } else if (!has_step || first > last) {
      last = first;
    }
  }
  if (first > last) {
    return cron_fault("the range {} in the {} runs backwards; write {}-{},{}-{}", abbreviate(range, 30),
                      field.name, first, field.most, field.least, last);
  }
  std::uint64_t values = 0;
  for (int value = first; value <= last; value += step) {
    values |= std::uint64_t{1} << (field.is_weekday() ? value % kDaysInWeek : value);
  }
  return values;
}

Result<std::uint64_t> read_cron_field(std::string_view text, const CronField& field) {
  std::uint64_t values = 0;
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view range = text.substr(start, text.find(',', start) - start);
    if (range.empty()) return cron_fault("the {} has a stray comma; write a list like 1,5,9", field.name);
    PERDURE_ASSIGN(const std::uint64_t more, read_cron_range(range, field));
    values |= more;
    start += range.size() + 1;
  }
  return values;
}

Result<std::vector<std::string>> split_cron_fields(std::string_view text) {
  std::string lower = lowercase(trim(text));
  if (lower == "@once") {
    return cron_fault("there is no @once; leave the schedule out, and start the run with `perdure trigger`");
  }
  if (lower.starts_with('@')) {
    const auto* preset = std::ranges::find(kCronPresets, lower, &CronPreset::name);
    if (preset != kCronPresets.end()) return split(preset->fields, ' ');
    return cron_fault("\"{}\" is unknown; use @hourly, @daily, @weekly, @monthly, @yearly or \"every 15m\"",
                      abbreviate(text, 60));
  }
  std::ranges::replace(lower, '\t', ' ');
  std::vector<std::string> fields = split(lower, ' ');
  if (fields.size() == kCronFields.size()) return fields;
  return cron_fault(
      "\"{}\" has {}, but cron has five: minute, hour, day of the month, month and day of the week; {}",
      abbreviate(text, 60), count_of(fields.size(), "field"),
      fields.size() > kCronFields.size() ? R"(for seconds write, say, "every 30s")"
                                         : R"(write it like "0 6 * * *", "@daily" or "every 15m")");
}

}  // namespace

Result<Cron> Cron::parse(std::string_view text) {
  PERDURE_ASSIGN(const std::vector<std::string> fields, split_cron_fields(text));
  Cron cron;
  const std::array values{&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_, &cron.weekdays_};
  for (std::size_t i = 0; i < values.size(); ++i) {
    PERDURE_ASSIGN(*values[i], read_cron_field(fields[i], kCronFields[i]));
  }
  const auto restricts = [](std::string_view field) { return field != "*" && field != "*/1"; };
  cron.either_day_ = restricts(fields[2]) && restricts(fields[4]);
  if (cron.has_possible_day()) return cron;
  return cron_fault("\"{}\" never fires, because none of its months has such a day", abbreviate(text, 60));
}

bool Cron::covers_every_hour() const { return hours_ == (std::uint64_t{1} << 24U) - 1; }

bool Cron::matches_day(cctz::civil_day day) const {
  if (!cron_holds(months_, day.month())) return false;
  const bool by_date = cron_holds(days_, day.day());
  const bool by_weekday = cron_holds(weekdays_, (static_cast<int>(cctz::get_weekday(day)) + 1) % kDaysInWeek);
  return either_day_ ? by_date || by_weekday : by_date && by_weekday;
}

bool Cron::has_possible_day() const {
  constexpr int kLeapYear = 2000;
  for (cctz::civil_day day(kLeapYear, 1, 1); day.year() == kLeapYear; ++day) {
    if (matches_day(day)) return true;
  }
  return false;
}

cctz::civil_minute Cron::nearest(cctz::civil_minute at, int direction) const {
  // To the nearest minute outside the month, day or hour.
  const auto leave = [&](auto unit) {
    at = direction > 0 ? cctz::civil_minute(unit + 1) : cctz::civil_minute(unit) - 1;
  };
  while (true) {
    if (!cron_holds(months_, at.month())) {
      leave(cctz::civil_month(at));
    } else if (!matches_day(cctz::civil_day(at))) {
      leave(cctz::civil_day(at));
    } else if (!cron_holds(hours_, at.hour())) {
      leave(cctz::civil_hour(at));
    } else if (!cron_holds(minutes_, at.minute())) {
      at += direction;
    } else {
      return at;
    }
  }
}

}  // namespace perdure
