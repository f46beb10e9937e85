#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"

namespace perdure {

using Duration = std::chrono::microseconds;
using Timestamp = std::chrono::sys_time<Duration>;
// A reading of the monotonic clock, which nobody can set. It measures durations, and is never stored.
using SteadyTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline std::optional<Timestamp> earliest(std::optional<Timestamp> one, std::optional<Timestamp> other) {
  return one && (!other || *one < *other) ? one : other;
}

// "90" (seconds), "1.5s", "250ms", "1h30m", "1h 30m", "2 days". At most 100 years.
Result<Duration> parse_duration(std::string_view text);
// The shortest exact form, such as "1h30m".
std::string format_duration(Duration duration);

// RFC 3339 in UTC, with milliseconds.
std::string format_timestamp(Timestamp time);
// RFC 3339, or a date alone (midnight UTC).
Result<Timestamp> parse_timestamp(std::string_view text);
// The UTC date, as YYYY-MM-DD.
std::string format_date(Timestamp time);
// Exactly YYYY-MM-DD, as midnight UTC.
Result<Timestamp> parse_date(std::string_view text);

}  // namespace perdure
