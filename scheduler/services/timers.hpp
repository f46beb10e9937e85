#pragma once

#include <functional>
#include <optional>
#include <string>

#include "operators/scoped_timer.hpp"
#include "scheduler/commands/executor.hpp"
#include "scheduler/services/timer_scan.hpp"

namespace perdure {

// Keeps each run's entry in the timer index in step with its records, in their commit, and acts on the
// entries that fall due. Every process writes entries, but only a daemon reads them.
class Timers final : public RunObserver {
 public:
  Timers(Runtime& runtime, Executor& executor) : runtime_(runtime), executor_(executor) {}

  // For a daemon: times every run of the store, and lets its own leave memory during long waits.
  void keep_time(std::function<void(const Error&)> on_error,
                 std::size_t queue_size = Limits::kUnfinishedRuns);

  // For a purge. Its entry goes when it rings.
  void forget(const std::string& run_id);

  void on_loaded(const Run& run) override;
  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_dormant(const Run& run) override;
  void on_released(const Run& run) override;

 private:
  // Of a loaded run that has a deadline.
  struct Timed {
    explicit Timed(EventLoop& loop) : until_expiry(loop) {}
    std::optional<Timestamp> entry;
    // If not, `entry` is what the records call for, and the store may lack it: format 1 wrote none.
    bool has_written = false;
    std::optional<Timestamp> expiry;
    ScopedTimer until_expiry;
  };

  Timed& timed(const std::string& run_id);
  void set_entry(const std::string& run_id, std::optional<Timestamp> due);
  void add_entry(const TimerEntry& entry);
  void time_expiry(const Run& run);
  void ring(const TimerEntry& entry, const std::function<void(bool)>& done);
  void replace_rung_entry(const TimerEntry& entry, const Run& run);
  void postpone(const TimerEntry& entry, const Error& cause);
  void convert_format_1_expiries();

  Runtime& runtime_;
  Executor& executor_;
  ByName<Timed> timed_;
  // These two are set in a daemon only.
  std::optional<TimerScan> scan_;
  std::function<void(const Error&)> on_error_;
};

}  // namespace perdure
