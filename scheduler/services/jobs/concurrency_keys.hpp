#pragma once

#include <string>

#include "scheduler/services/jobs/jobs.hpp"
#include "scheduler/services/jobs/turns.hpp"

namespace perdure {

// Keeps each run's row of runtime/concurrency_rows.hpp in step with its records, and grants a key to the
// first runs of its queue whenever it may have room.
class ConcurrencyKeys final : public RunObserver {
 public:
  ConcurrencyKeys(Runtime& runtime, Jobs& jobs, Turns& turns);

  void on_loaded(const Run& run) override;
  void on_driven(const Run& run) override;
  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_dormant(const Run& run) override { rows_.erase(run.id); }
  void on_released(const Run& run) override { rows_.erase(run.id); }

 private:
  void grant_next(const std::string& group, const JobDone& done);

  Runtime& runtime_;
  Jobs& jobs_;
  ByName<std::string> rows_;  // Of the loaded runs that have a key.
};

}  // namespace perdure
