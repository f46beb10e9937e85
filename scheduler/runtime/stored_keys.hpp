#pragma once

#include <map>
#include <set>
#include <string>

#include "scheduler/coordination/coordinator.hpp"
#include "scheduler/runtime/key_waiters.hpp"
#include "scheduler/runtime/metadata.hpp"
#include "scheduler/runtime/run_observer.hpp"

namespace perdure {

// The runs in memory, as far as keys need them.
class KeyedRuns {
 public:
  virtual ~KeyedRuns() = default;
  // Null unless its run is loaded.
  virtual const Task* loaded_task(const TaskAddress& task) const = 0;
  virtual void wake(const TaskAddress& task) = 0;
};

// Answers the engine's questions about keys without making the loop wait.
//
// A task asks for its keys, and waits. They are locked and read beside the loop, once for all tasks that want
// the same ones. If this process has changed what was read meanwhile, they are read again. Then the tasks are
// woken, and decide with the facts at hand. A key's new holder is committed with its call's intent, and the
// lock is released after that.
class StoredKeys final : public KeyBook, public RunObserver {
 public:
  StoredKeys(KeyedRuns& runs, KeyReader& reader, EventLoop& loop, Commits& commits, SideWork& side,
             Coordinator& coordinator);

  bool look_up(const Run& run, const Task& task, const CallIdentity& call) override;
  Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                const CallIdentity& call) override;
  void wake_after(const Run& run, const Task& task, const CallIdentity& call,
                  const CallOrigin& busy) override;
  // To be committed with the purge of its holder's run.
  void keep_after_purge(const KeptKey& key);

  std::function<void()> on_decided(const Run& run, std::span<const Record> records,
                                   std::uint64_t sequence) override;
  void on_released(const Run& run) override { reader_.forget(run.id); }

 private:
  using Keys = std::pair<std::string, std::set<std::string>>;  // The DAG, and the keys' names in the store.
  struct Lookup {
    std::set<TaskAddress> tasks;
    ByName<LockPtr> locks;    // Null for a key that another process has.
    std::uint64_t began = 0;  // The count of changes then.
  };
  // While its tasks are being woken.
  struct AtHand {
    Result<KeyFacts> facts;
    TaskAddress task;
    std::set<std::string> asked;  // By that task.
  };
  using HoldersEdit = std::function<void(std::vector<KeyHolder>&)>;

  void begin_lookups();
  void read(const Keys& keys);
  bool is_outdated(const Keys& keys, const KeyFacts& facts) const;
  void deliver(const Keys& keys, Result<KeyFacts> facts);
  std::optional<HolderJournal> resident(const CallOrigin& holder) const;
  void claim(const Run& run, const Task& task, const StepBegan& step);
  void note_reuse(const Run& run, const StepBegan& step);
  void note_tool(const Run& run, const CallIdentity& call);
  void edit_holders(const std::string& key, const HoldersEdit& change);
  void note_change(std::string subject);

  KeyedRuns& runs_;
  KeyReader& reader_;
  EventLoop& loop_;
  Commits& commits_;
  SideWork& side_;
  Coordinator& coordinator_;
  std::map<TaskAddress, Keys> wanted_;  // In the present job.
  std::map<Keys, Lookup> lookups_;
  std::optional<AtHand> at_hand_;
  KeyWaiters waiters_;
  ByName<std::uint64_t> last_changes_;  // Of keys and of tasks' ledgers, while lookups are under way.
  std::uint64_t changes_ = 0;
  std::size_t sweep_at_ = 0;
  std::set<std::string> noted_tools_;  // Those that this process has put in their DAG's list.
};

}  // namespace perdure
