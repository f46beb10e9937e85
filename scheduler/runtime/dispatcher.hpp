#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/membership.hpp"
#include "operators/descriptor_shares.hpp"

namespace perdure {

// The limits that other processes count against too, each under the name of a semaphore.
class SharedSlots {
 public:
  virtual ~SharedSlots() = default;
  struct Request {
    std::uint64_t size = 0;  // Of the limit.
    std::int64_t rank = 0;   // The lowest goes first, and then the oldest.
    Timestamp age;
    std::string after_runs_of;  // A DAG, whose running runs that are changing hands have the first claim.
  };

  // After a refusal, Dispatcher::ask_others_again() is called when it may be worth asking again.
  virtual bool take(const std::string& semaphore, const Request& request) = 0;
  // For a slot that has just been taken, in vain.
  virtual void put_back(const std::string& semaphore) = 0;
  virtual void release(const std::string& semaphore) = 0;
  // Whether take() has no better answer than its last.
  virtual bool is_closed(const std::string& semaphore) const = 0;
};

// How full those limits are, for saying why a run waits that another process has, or none.
struct SharedUse {
  std::map<std::string, SlotUse> by_semaphore;
  ByName<std::size_t> pool_sizes;

  // Each is "" if no shared limit is the cause.
  std::string why_waiting(const Run& run) const;
  std::string why_waiting(const Run& run, const Task& task) const;
};

// Chooses which queued task starts next, within the limits of its run, its DAG, its pool and the machine.
// The order is priority, then DAGs in turn, then the older run. A choice costs the same however many tasks
// are queued: tasks that need the same slots share a lane, and a lane waits at the semaphore that stopped it.
class Dispatcher {
 public:
  struct Choice {
    Run* run;
    Task* task;
  };

  // A pool that was never given a size has one slot.
  static constexpr std::size_t kDefaultPoolSize = 1;

  Dispatcher() = default;
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() = default;

  // The run joins its DAG's queue, with its queued tasks. `backfill_runs` is as in RunCreated.
  void add_run(Run& run, unsigned backfill_runs);
  // None of its tasks may hold slots.
  void remove_run(const std::string& run_id);
  bool has_run(const std::string& run_id) const { return runs_.contains(run_id); }
  bool has_admitted(const Run& run) const { return has_run(run.id) && runs_.at(run.id).admitted; }
  // An admitted run with no queued or running task leaves memory, and comes back. It keeps its place.
  void set_aside(const Run& run);
  void take_back(Run& run) { runs_.at(run.id).run = &run; }
  // After each change of the run. One that is `waiting` keeps its place, but costs this process nothing.
  void note_waiting(const Run& run);
  std::size_t waiting_runs() const { return waiting_runs_.size(); }
  // A blocked run starts nothing.
  void block_run(const Run& run, bool is_blocked);

  // After a change of the task's state: queues it, or frees its slots. Other runs are passed over.
  void update(const Run& run, Task& task);
  // The next task to start. It holds its slots until update() finds it at rest.
  std::optional<Choice> next();

  // The DAG's limits, in place of those in its runs' own definitions. Null takes that back.
  void pin_limits(const std::string& dag_id, std::shared_ptr<const Dag> dag);
  void size_pool(const std::string& name, std::size_t size);
  // Tasks that the operators would have no descriptors for stay queued, and so use none of their timeout.
  void size_machine(const DescriptorShares& shares);

  // From now on all limits but those of a run and of the machine need a slot of theirs too.
  void share_with(SharedSlots& others) { others_ = &others; }
  void ask_others_again();
  // The runs that they have admitted since the last call.
  std::vector<std::string> take_admitted() { return std::exchange(admitted_, {}); }
  static std::string semaphore_of_pool(const std::string& name) { return "pool/" + name; }
  static std::string semaphore_of_runs(const std::string& dag_id) { return "runs/" + dag_id; }
  // A slot of it marks a run that has one of those.
  static std::string semaphore_of_run(const std::string& run_id) { return "admitted/" + run_id; }
  static std::string semaphore_of_backfills(const std::string& dag_id) { return "backfills/" + dag_id; }
  static std::string semaphore_of_tasks(const std::string& dag_id) { return "tasks/" + dag_id; }
  // The runs of a DAG are let in by lanes: one for those of backfills with each limit, and one for the rest.
  // The empty lane is for runs that may be running already, and so have their place.
  static std::string lane_of(const std::string& dag_id, unsigned backfill_runs);
  static unsigned backfill_runs_in(std::string_view lane);
  // Those in which a run has yet to be let in.
  std::vector<std::string> waiting_lanes() const;

  // Why the run has not been let in, or "".
  std::string why_waiting(const Run& run) const;
  std::string why_waiting(const Run& run, const Task& task) const;
  std::size_t unfinished_runs() const { return runs_.size(); }
  std::size_t unfinished_runs(std::string_view dag_id) const;
  std::size_t admitted_runs() const;

  struct PoolUse {
    std::size_t size = 0;
    std::size_t running = 0;
    std::size_t queued = 0;
  };
  ByName<PoolUse> pools() const;
  ByName<std::size_t> pool_sizes() const;
  std::size_t running_tasks() const { return everything_.used; }
  std::size_t queued_tasks() const;

 private:
  struct Lane;
  struct DagSlots;
  struct RunSlots;
  using Age = std::pair<Timestamp, std::uint64_t>;
  using LaneOrder = std::tuple<int, Age, std::uint64_t>;  // Minus the priority, the run, the lane.

  struct Semaphore {
    std::size_t size = SIZE_MAX;
    std::size_t used = 0;
    std::map<DagSlots*, std::map<LaneOrder, Lane*>> parked;
    std::string shared_name;  // Empty if it is this process's alone.
    bool is_refused = false;  // By the others.
    bool is_full() const { return used >= size || is_refused; }
  };

  struct Lane {
    RunSlots* run = nullptr;
    LaneOrder order;
    std::vector<Semaphore*> semaphores;
    std::deque<Task*> tasks;  // May hold tasks that have since left it.
    Semaphore* parked_at = nullptr;
  };

  // What a task takes of the machine for as long as it runs.
  enum class Load : std::uint8_t { kNone, kRequest, kCommand, kServers };
  using LaneKey = std::tuple<int, std::string, Load>;  // With the priority and the pool.
  static LaneKey lane_key_of(const Task& task);

  struct RunSlots {
    Run* run = nullptr;  // Null while it is set aside.
    DagSlots* dag = nullptr;
    Age age;
    unsigned backfill_runs = 0;
    bool admitted = false;
    bool is_blocked = false;
    Semaphore semaphore{.size = 0};
    std::map<LaneKey, Lane> lanes;
    std::map<const Task*, Lane*> queued;
    std::map<const Task*, Lane*> running;
    // The shared semaphores that each running task has a slot of, and under null those of the run.
    std::multimap<const Task*, std::string> shared;
  };

  struct DagSlots {
    std::shared_ptr<const Dag> limits;
    bool pinned = false;
    Semaphore semaphore;
    std::uint64_t last_turn = 0;
    std::set<RunSlots*> active;
    unsigned active_backfills = 0;
    std::map<Age, RunSlots*> waiting;
    std::map<Age, RunSlots*> waiting_backfills;
    bool are_runs_refused = false;  // By the others.
    bool are_backfills_refused = false;
  };

  void set_limits(DagSlots& dag, std::shared_ptr<const Dag> limits);
  void admit(DagSlots& dag);
  static RunSlots* next_to_admit(const DagSlots& dag);
  bool take_shared(RunSlots& run, const Task* task, const std::string& semaphore, std::size_t size,
                   const std::string& after_runs_of = "");
  void release_shared(RunSlots& run, const Task* task);
  bool others_admit(RunSlots& run);
  Semaphore* semaphore_that_others_close(const Lane& lane, const Task& task);
  void size_run(RunSlots& run);
  Semaphore& pool_semaphore(const std::string& name);
  Lane& lane_for(RunSlots& run, const Task& task);
  Lane* best_lane() const;
  void park(Lane& lane, Semaphore& semaphore);
  void unpark(Lane& lane);
  void refresh(Semaphore& semaphore);

  ByName<DagSlots> dags_;
  std::unordered_map<std::string, RunSlots> runs_;
  std::set<std::string> waiting_runs_;
  ByName<Semaphore> pools_;
  Semaphore processes_{.size = Limits::kChildProcesses};
  Semaphore servers_;
  Semaphore requests_;
  Semaphore everything_;       // Never full. Lanes that no semaphore has stopped wait here.
  std::set<Semaphore*> open_;  // Those with a free slot and a lane that waits.
  std::uint64_t counter_ = 0;
  SharedSlots* others_ = nullptr;
  std::set<Semaphore*> refused_;
  std::set<DagSlots*> with_waiting_runs_;
  std::vector<std::string> admitted_;
};

}  // namespace perdure
