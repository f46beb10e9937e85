#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/time.hpp"

namespace perdure {

// An IANA time zone. Immutable and cheap to copy. A default one is UTC.
class TimeZone {
 public:
  struct Rules;

  // Errors are errors::kUsage.
  static Result<TimeZone> named(std::string_view name);

  const std::string& name() const;
  // YYYY-MM-DD, as a calendar there shows it.
  std::string date_of(Timestamp time) const;
  // RFC 3339 with the zone's offset, to the second.
  std::string format(Timestamp time) const;
  // The first and the last moment that the text names: a whole day there for YYYY-MM-DD, and one moment for a
  // time, which is read in this zone unless it has an offset. Errors are errors::kUsage.
  Result<Timestamp> start_of(std::string_view text) const;
  Result<Timestamp> end_of(std::string_view text) const;

 private:
  friend class Schedule;
  std::shared_ptr<const Rules> rules_;
};

// When a DAG's ticks fall: by cron, or at an interval. Immutable and cheap to copy. Ticks are whole seconds.
class Schedule {
 public:
  struct Pattern;

  // `anchor` is the DAG's start, from which an interval counts. Errors are errors::kUsage.
  static Result<Schedule> parse(std::string_view text, const TimeZone& zone, std::optional<Timestamp> anchor);

  const std::string& text() const;
  // The first tick after the time, and the last one at or before it. Neither walks through the ticks between.
  std::optional<Timestamp> next_after(Timestamp time) const;
  std::optional<Timestamp> latest_until(Timestamp time) const;

 private:
  std::shared_ptr<const Pattern> pattern_;
};

// A DAG's keys about time.
struct Calendar {
  TimeZone zone;
  std::optional<Schedule> schedule;
  std::optional<Timestamp> start;  // The first and the last moment that a tick may have.
  std::optional<Timestamp> end;
  bool catchup = false;  // Only with a schedule and a start.

  // As the schedule's, but within the start and the end.
  std::optional<Timestamp> next_after(Timestamp time) const;
  std::optional<Timestamp> latest_until(Timestamp time) const;
};

}  // namespace perdure
