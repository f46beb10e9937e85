#pragma once

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <string>

#include "engine/schedule/schedule.hpp"

namespace perdure {

using WholeSecond = std::chrono::sys_seconds;

struct TimeZone::Rules {
  std::string name = "UTC";
  cctz::time_zone zone = cctz::utc_time_zone();

  // Null stands for UTC.
  static const Rules& of(const std::shared_ptr<const Rules>& rules);

  cctz::civil_second wall_clock(WholeSecond time) const { return cctz::convert(time, zone); }
  // When the clock first shows this time or a later one: the end of a gap, or the first pass of a fold.
  WholeSecond first_reaching(cctz::civil_second shown) const { return cctz::convert(shown, zone); }
};

}  // namespace perdure
