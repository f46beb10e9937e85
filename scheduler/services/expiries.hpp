#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "operators/scoped_timer.hpp"
#include "scheduler/commands/executor.hpp"

namespace perdure {

// Wakes a run when an interrupt of it has waited too long. A waiting run is not in memory, so the time of its
// first expiry is kept in a cell, committed with the records that it follows from.
class Expiries final : public RunObserver {
 public:
  Expiries(Runtime& runtime, Executor& executor);

  // For a daemon: times every run that has an expiry. Others time only the runs that they change.
  void keep_time(std::function<void(const Error&)> on_error);

  Result<void> forget(const std::string& run_id);

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  using Alarm = std::pair<Timestamp, std::string>;  // With the run's id.

  void add(Alarm alarm);
  void drop_stale();
  Result<void> read_alarms();
  void set_timer();
  void ring();
  void wake(const Alarm& alarm);
  void end_waking();

  Runtime& runtime_;
  Executor& executor_;
  // A heap, soonest first. An answered interrupt's alarm stays until it rings or the heap is tidied.
  std::vector<Alarm> alarms_;
  std::size_t size_when_tidied_ = 0;
  bool is_ringing_ = false;
  std::size_t waking_ = 0;
  ScopedTimer timer_;
  std::function<void(const Error&)> on_error_;  // Set in a daemon only.
};

}  // namespace perdure
