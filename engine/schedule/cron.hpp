#pragma once

#include <cctz/civil_time.h>

#include <cstdint>
#include <string_view>

#include "engine/base/result.hpp"

namespace perdure {

// The minutes on a wall clock that a cron expression names. It knows nothing of zones.
class Cron {
 public:
  // Five fields, or a name such as @daily. One that would never match is refused. Errors are errors::kUsage.
  static Result<Cron> parse(std::string_view text);

  // The nearest match at or after the minute, and at or before it. There is one within eight years.
  cctz::civil_minute first_from(cctz::civil_minute from) const { return nearest(from, 1); }
  cctz::civil_minute last_until(cctz::civil_minute until) const { return nearest(until, -1); }

  bool covers_every_hour() const;
  // Both day fields are restricted, so a day that is in either one matches.
  bool matches_either_day() const { return either_day_; }

 private:
  cctz::civil_minute nearest(cctz::civil_minute at, int direction) const;
  bool matches_day(cctz::civil_day day) const;
  bool has_possible_day() const;

  // Bit N is set if the field holds the value N.
  std::uint64_t minutes_ = 0;
  std::uint64_t hours_ = 0;
  std::uint64_t days_ = 0;
  std::uint64_t months_ = 0;
  std::uint64_t weekdays_ = 0;  // Sunday is 0.
  bool either_day_ = false;
};

}  // namespace perdure
