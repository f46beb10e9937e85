#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "engine/state/run.hpp"
#include "journal/record_codec.hpp"
#include "journal/store.hpp"

namespace perdure {

// Builds runs again from their records. Any thread may use it.
class RunReader {
 public:
  explicit RunReader(const Store& store) : store_(store) {}

  // errors::kNotFound if there is no such run.
  Result<StoredRun> find(std::string_view run_id) const;
  // Also errors::kPurged, as from all that follow, if its content is gone.
  Result<StoredRun> find_whole(std::string_view run_id) const;
  // Applies the run's state records to an empty Run. No task's steps are read.
  Result<void> load_state(Run& run);
  // Does nothing if they are loaded.
  Result<void> load_steps(const Run& run, Task& task) const;
  Result<std::unique_ptr<StepLog>> read_steps(std::string_view run_id, TaskNumber task) const;
  // A copy to look at, with the steps of its running tasks.
  Result<std::unique_ptr<Run>> snapshot(std::string_view run_id);

  struct Sequences {
    std::uint64_t after = 0;
    std::uint64_t through = 0;
  };
  using Visitor = std::function<void(const Record&, std::uint64_t sequence)>;
  // Applies part of one channel, and shows each record to `visit` once it is applied. Commits go on between
  // two reads, so those that belong together must end at one sequence number.
  Result<void> apply_stored(Run& run, Channel channel, TaskNumber task, Sequences part,
                            const Visitor& visit = {});

  // Runs of one definition share one Dag, for as long as any of them is loaded.
  Result<std::shared_ptr<const Dag>> restore(const DagSource& source);

 private:
  Error unreadable(std::string_view run_id, const Error& cause) const;
  Result<void> apply_all(Run& run, const std::vector<StoredRecord>& records, const Visitor& visit = {});

  const Store& store_;
  std::mutex mutex_;
  std::map<Digest, std::weak_ptr<const Dag>> dags_;
  std::shared_ptr<const Dag> latest_;  // Kept, since the next run that is read is likely of the same DAG.
  std::size_t sweep_at_ = 0;
};

}  // namespace perdure
