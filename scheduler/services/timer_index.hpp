#pragma once

// A run that is not in memory must still act when a deadline of it comes. So the store has one entry for each
// such run, in the order of their times. An entry only says when to look at the run, whose records say what
// is due. One too many therefore costs a load and nothing else, and entries are written without being read.

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

struct TimerEntry {
  Timestamp due;
  std::string run_id;
  auto operator<=>(const TimerEntry&) const = default;
};

// The time of the run's entry, if it needs one. It follows from the records alone.
std::optional<Timestamp> indexed_time(const Run& run);
// Whether the run has nothing to do until its entry rings, and that is too far off to keep it in memory.
bool can_be_dormant(const Run& run, Timestamp now);

Write put_timer(const TimerEntry& entry);
Write drop_timer(const TimerEntry& entry);
// The first `limit` entries from that one on.
Result<std::vector<TimerEntry>> read_timers(const Store& store, const TimerEntry& from, std::size_t limit);

// Format 1 kept the expiries of interrupts by run, in no order of time.
Result<std::vector<TimerEntry>> read_format_1_expiries(const Store& store, std::size_t limit);
Write drop_format_1_expiry(const std::string& run_id);

}  // namespace perdure
