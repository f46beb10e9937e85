#pragma once

// To show any part of a run takes its whole state, which for a large run is seconds of reading. People read
// one run many times over: its status, then an instance's log, then that log's tail. So the copy that one
// request has built is kept for the next, which reads only the records that have come since.

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "scheduler/runtime/run_reader.hpp"
#include "scheduler/views/events.hpp"

namespace perdure {

// A run as the store had it at one moment. One thread at a time may use it.
class RunCopy {
 public:
  RunCopy(std::string run_id, bool keeps_logs) : run_(std::move(run_id)), keeps_logs_(keeps_logs) {}

  // Moves that moment to the present. The tasks that are running have their steps. After an error the copy
  // is of no further use.
  Result<void> catch_up(RunReader& reader);
  // Those that the task had at that moment, whatever has been committed since.
  Result<void> load_steps(RunReader& reader, Task& task);
  // The task's events after that sequence number. Of what its processes printed, only that part is read.
  Result<JsonArray> log_of(RunReader& reader, Task& task, std::uint64_t after);

  Run& run() { return run_; }
  const StoredRun& stored() const { return stored_; }

 private:
  struct LoadedSteps {
    std::uint64_t through = 0;
    std::vector<ToldEvent> events;
  };

  // For a channel that is applied later than the state was.
  RunReader::Visitor telling_into(std::vector<ToldEvent>& events) const;

  Run run_;
  bool keeps_logs_;
  StoredRun stored_;
  std::vector<std::vector<ToldEvent>> state_events_;  // By the task's number.
  std::map<TaskNumber, LoadedSteps> steps_;
  TaskNumber last_asked_ = kWholeRun;  // It keeps its steps, though it may not be running.
};

// The copies of the last few long runs that were read. Any thread may use it.
class RunCopies {
 public:
  // Up to date, and the caller's alone until it is given back.
  Result<std::unique_ptr<RunCopy>> take(RunReader& reader, const std::string& run_id);
  void give_back(std::unique_ptr<RunCopy> copy);
  // Drops those that have not been taken since the last call. Returns whether any are left.
  bool drop_unused();
  bool is_empty() const;

 private:
  struct Kept {
    std::unique_ptr<RunCopy> copy;
    bool is_unused = false;
  };

  mutable std::mutex mutex_;
  std::list<Kept> kept_;  // The latest last.
};

}  // namespace perdure
