#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "scheduler/runtime/key_cell.hpp"
#include "scheduler/runtime/run_observer.hpp"

namespace perdure {

class Runtime;

// Keeps the cell of each key, which is committed with the call's intent, or with the purge of its run. In a
// shared store, a key is held from the look at its cell until that commit.
class StoredKeys final : public KeyBook, public RunObserver {
 public:
  explicit StoredKeys(Runtime& runtime) : runtime_(runtime) {}

  bool look_up(const Run& /*run*/, const Task& /*task*/, const CallIdentity& /*call*/) override {
    return true;
  }
  Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                const CallIdentity& call) override;
  void wake_after(const Run& run, const Task& task, const CallIdentity& asked,
                  const CallOrigin& call) override;
  Result<void> keep_after_purge(const KeptKey& key);

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_released(const Run& run) override;

 private:
  using TaskAddress = std::pair<std::string, TaskNumber>;
  struct ReadJournal {
    TaskAddress task;
    std::string for_run;
    std::unique_ptr<StepLog> steps;
  };

  Result<std::vector<KeyHolder>> holders(const std::string& cell) const;
  Result<std::vector<KeyedCall>> calls_of(const KeyHolder& held, const Run& asking, const CallIdentity& call);
  Result<std::vector<KeyedCall>> calls_under_name(const Run& run, const Task& task, const CallIdentity& call);
  Result<void> note_tool(const Run& run, const CallIdentity& call);
  Result<void> claim(const Run& run, const Task& task, const StepBegan& step);
  Result<std::vector<KeyedCall>> calls_in_cell(const std::string& cell, const Run& run, const Task& task,
                                               const CallIdentity& call);
  void wake(const std::set<TaskAddress>& waiters);

  Runtime& runtime_;
  std::map<std::pair<TaskAddress, StepNumber>, std::set<TaskAddress>> waiters_;  // By the call they wait for.
  // The last few that were read, since a run that meets one key of a task is likely to meet its others.
  std::deque<ReadJournal> journals_;
  std::set<TaskAddress> watching_others_;  // They wait for another process, and look again after a while.
  std::set<std::string> noted_tools_;      // Those that this process has put in their DAG's list.
};

}  // namespace perdure
