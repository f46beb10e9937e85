#pragma once

#include <map>
#include <string>

#include "scheduler/services/jobs/jobs.hpp"
#include "scheduler/services/jobs/turns.hpp"

namespace perdure {

// Keeps each task's rows of runtime/session_rows.hpp in step with its records, and gives a session that is
// free to the first task in its queue.
class Sessions final : public RunObserver {
 public:
  Sessions(Runtime& runtime, Jobs& jobs, Turns& turns);

  void on_loaded(const Run& run) override;
  void on_driven(const Run& run) override;
  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_dormant(const Run& run) override { stored_.erase(run.id); }
  void on_released(const Run& run) override { stored_.erase(run.id); }

 private:
  struct Stored {
    std::string session;
    ByName<Json> rows;
  };

  void grant_next(const std::string& session, const JobDone& done);
  void update(const Run& run, const Task& task);

  Runtime& runtime_;
  Jobs& jobs_;
  ByName<std::map<TaskNumber, Stored>> stored_;  // Of the loaded runs.
};

}  // namespace perdure
