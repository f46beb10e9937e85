#pragma once

// What the store knows of some keys: each key's holders, and their journals.

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "scheduler/runtime/key_holders.hpp"
#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

using TaskAddress = std::pair<std::string, TaskNumber>;

struct HolderJournal {
  std::shared_ptr<const StepLog> steps;
  bool is_running = false;  // If not, a call that is in flight in it was lost.
};

struct KeyFacts {
  Json tools;                              // The DAG's list of tools that have made keyed calls.
  ByName<std::vector<KeyHolder>> holders;  // By the key's name in the store.
  std::map<TaskAddress, HolderJournal> journals;
  std::set<std::string> locked;  // Keys that another process is deciding on, and that were not read.
};

// The names in the store of the call's key: under its tool's name, and under those that the tool had before.
std::set<std::string> key_names_of(const Run& run, const Task& task, const CallIdentity& call,
                                   const Json& tools);

// The journal of a holder that is in memory, which is newer than any that was read.
using ResidentJournal = std::function<std::optional<HolderJournal>(const CallOrigin&)>;
std::vector<KeyedCall> calls_of_holder(const KeyFacts& facts, const KeyHolder& holder,
                                       const CallIdentity& call, const ResidentJournal& resident);
// As KeyBook::calls_with_key(), from facts that have all of key_names_of().
std::vector<KeyedCall> calls_in_facts(const KeyFacts& facts, const Run& run, const Task& task,
                                      const CallIdentity& call, const ResidentJournal& resident);

// It waits for the store, so it belongs beside the loop. Any thread may use it.
class KeyReader {
 public:
  explicit KeyReader(const Store& store) : store_(store), runs_(store) {}

  // Passes over the journals of the `resident` tasks. A holder counts as running if another process has its
  // run.
  Result<KeyFacts> read(const std::string& dag, const std::set<std::string>& names,
                        const std::set<TaskAddress>& resident);
  // Drops the journals that were read for the run.
  void forget(const std::string& run_id);

 private:
  struct KeptJournal {
    TaskAddress task;
    std::uint64_t sequence = 0;  // Of its run.
    std::string for_run;
    std::shared_ptr<const StepLog> steps;
  };

  Result<void> read_key(const std::string& name, const std::set<TaskAddress>& resident, KeyFacts& facts);
  Result<std::shared_ptr<const StepLog>> steps_of(const TaskAddress& task, const std::string& for_run);

  const Store& store_;
  RunReader runs_;
  std::mutex mutex_;
  // The last few, since a run that meets one key of a task is likely to meet its others.
  std::deque<KeptJournal> kept_;
};

// For a dry run on a copy of a run, beside the loop. It reads at once, and changes nothing.
class StoreKeyBook final : public KeyBook {
 public:
  explicit StoreKeyBook(const Store& store) : store_(store), reader_(store) {}

  bool look_up(const Run& /*run*/, const Task& /*task*/, const CallIdentity& /*call*/) override {
    return true;
  }
  Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                const CallIdentity& call) override;
  void wake_after(const Run& /*run*/, const Task& /*task*/, const CallIdentity& /*call*/,
                  const CallOrigin& /*busy*/) override {}

 private:
  const Store& store_;
  KeyReader reader_;
};

}  // namespace perdure
