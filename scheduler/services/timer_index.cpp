#include "scheduler/services/timer_index.hpp"

#include <fmt/core.h>

#include <charconv>

#include "engine/commands/deadlines.hpp"
#include "scheduler/runtime/metadata.hpp"

namespace perdure {
namespace {

constexpr std::string_view kTimerPrefix = "timer/";
constexpr std::string_view kFormat1ExpiryPrefix = "expiry/";
// A shorter wait is not worth two writes and a load.
constexpr Duration kLongestWaitInMemory = std::chrono::minutes(1);

std::string timer_key(const TimerEntry& entry) {
  return fmt::format("{:020}/{}", entry.due.time_since_epoch().count(), entry.run_id);
}

Timestamp leading_micros(std::string_view text) {
  Duration::rep micros = 0;
  std::from_chars(text.data(), text.data() + text.size(), micros);
  return Timestamp(Duration(micros));
}

std::optional<Timestamp> end_of_long_idleness(const Run& run) {
  const std::optional<Timestamp> end = idle_until(run);
  return end && *end - run.moved_at > kLongestWaitInMemory ? end : std::nullopt;
}

}  // namespace

std::optional<Timestamp> indexed_time(const Run& run) {
  const std::optional<Timestamp> end = end_of_long_idleness(run);
  return end ? end : next_expiry(run);
}

bool can_be_dormant(const Run& run, Timestamp now) {
  if (run.keeps_place()) return true;
  const std::optional<Timestamp> end = end_of_long_idleness(run);
  return end && *end - now > kLongestWaitInMemory;
}

Write put_timer(const TimerEntry& entry) {
  return metadata_write(std::string(kTimerPrefix) + timer_key(entry), true);
}

Write drop_timer(const TimerEntry& entry) {
  return metadata_write(std::string(kTimerPrefix) + timer_key(entry), nullptr);
}

Result<std::vector<TimerEntry>> read_timers(const Store& store, const TimerEntry& from, std::size_t limit) {
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_from(kTimerPrefix, timer_key(from), limit));
  std::vector<TimerEntry> entries;
  for (const auto& meta : metadata_rows) {
    const std::string_view key = std::string_view(meta.first).substr(kTimerPrefix.size());
    entries.push_back({leading_micros(key), std::string(key.substr(key.find('/') + 1))});
  }
  return entries;
}

Result<std::vector<TimerEntry>> read_format_1_expiries(const Store& store, std::size_t limit) {
  PERDURE_ASSIGN(const auto metadata_rows, store.metadata_from(kFormat1ExpiryPrefix, "", limit));
  std::vector<TimerEntry> entries;
  for (const auto& [name, text] : metadata_rows)
    entries.push_back({leading_micros(text), name.substr(kFormat1ExpiryPrefix.size())});
  return entries;
}

Write drop_format_1_expiry(const std::string& run_id) {
  return metadata_write(std::string(kFormat1ExpiryPrefix) + run_id, nullptr);
}

}  // namespace perdure
