#pragma once

#include <functional>

#include "scheduler/runtime/cell_table.hpp"

namespace perdure {

// Wakes a run when an interrupt of it has waited too long. A waiting run is not in memory, so the time of its
// first expiry is kept in a cell, committed with the records that it follows from.
class Expiries final : public RunObserver {
 public:
  explicit Expiries(Runtime& runtime) : runtime_(runtime), times_(runtime, "expiry/") {}

  Result<void> load() { return times_.load(); }
  // For a daemon: sets a timer for every run that has an expiry. Others time only the runs that they change.
  void keep_time(std::function<void(const Error&)> on_error);

  // Deals with the run's overdue interrupts, if it has any, and then carries it on. Times the others.
  Result<void> settle_overdue(LiveRun& live);

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;

 private:
  void set_timer(const std::string& run_id, std::optional<Timestamp> due);
  void wake(const std::string& run_id);

  Runtime& runtime_;
  CellTable times_;
  ByName<EventLoop::TimerId> timers_;
  std::function<void(const Error&)> on_error_;
};

}  // namespace perdure
