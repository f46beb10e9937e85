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
#include <vector>

#include "engine/run/run.hpp"

namespace perdure {

// Chooses which queued task starts next, within the limits of its run, its DAG, its pool and the machine.
// The order is priority, then DAGs in turn, then the older run. A choice costs the same however many tasks
// are queued: tasks that need the same slots share a lane, and a lane waits at the gate that stopped it.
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
  void remove_run(const Run& run);
  bool has_run(const Run& run) const { return runs_.contains(&run); }
  // A run that is held starts nothing.
  void hold_run(const Run& run, bool held);

  // After a change of the task's state: queues it, or frees its slots. Other runs are passed over.
  void update(const Run& run, Task& task);
  // The next task to start. It holds its slots until update() finds it at rest.
  std::optional<Choice> next();

  // The DAG's limits, in place of those in its runs' own definitions. Null takes that back.
  void pin_limits(const std::string& dag_id, std::shared_ptr<const Dag> dag);
  void size_pool(const std::string& name, std::size_t size);

  // Why the run has not been let in, or "".
  std::string why_waiting(const Run& run) const;
  std::string why_waiting(const Run& run, const Task& task) const;
  std::size_t unfinished_runs() const { return runs_.size(); }
  std::size_t unfinished_runs(std::string_view dag_id) const;

  struct PoolUse {
    std::size_t size = 0;
    std::size_t running = 0;
    std::size_t queued = 0;
  };
  ByName<PoolUse> pools() const;
  std::size_t running_tasks() const { return everything_.used; }
  std::size_t queued_tasks() const;

 private:
  struct Lane;
  struct DagSlots;
  struct RunSlots;
  using Age = std::pair<Timestamp, std::uint64_t>;
  using LaneOrder = std::tuple<int, Age, std::uint64_t>;  // Minus the priority, the run, the lane.

  struct Gate {
    std::size_t size = SIZE_MAX;
    std::size_t used = 0;
    std::map<DagSlots*, std::map<LaneOrder, Lane*>> parked;
    bool is_full() const { return used >= size; }
  };

  struct Lane {
    RunSlots* run = nullptr;
    LaneOrder order;
    std::vector<Gate*> gates;
    std::deque<Task*> tasks;  // May hold tasks that have since left it.
    Gate* parked_at = nullptr;
  };

  using LaneKey = std::tuple<int, std::string, bool>;  // Priority, pool, and whether it is a child process.
  static LaneKey lane_key_of(const Task& task);

  struct RunSlots {
    Run* run = nullptr;
    DagSlots* dag = nullptr;
    Age age;
    unsigned backfill_runs = 0;
    bool admitted = false;
    bool held = false;
    Gate gate{.size = 0};
    std::map<LaneKey, Lane> lanes;
    std::map<const Task*, Lane*> queued;
    std::map<const Task*, Lane*> running;
  };

  struct DagSlots {
    std::shared_ptr<const Dag> limits;
    bool pinned = false;
    Gate gate;
    std::uint64_t last_turn = 0;
    std::set<RunSlots*> active;
    unsigned active_backfills = 0;
    std::map<Age, RunSlots*> waiting;
    std::map<Age, RunSlots*> waiting_backfills;
  };

  void set_limits(DagSlots& dag, std::shared_ptr<const Dag> limits);
  void admit(DagSlots& dag);
  void size_run(RunSlots& run);
  Gate& pool_gate(const std::string& name);
  Lane& lane_for(RunSlots& run, const Task& task);
  Lane* best_lane() const;
  void park(Lane& lane, Gate& gate);
  void unpark(Lane& lane);
  void refresh(Gate& gate);

  ByName<DagSlots> dags_;
  std::map<const Run*, RunSlots> runs_;
  ByName<Gate> pools_;
  Gate processes_{.size = Limits::kChildProcesses};
  Gate everything_;       // Never full. Lanes that no gate has stopped wait here.
  std::set<Gate*> open_;  // Those with a free slot and a lane that waits.
  std::uint64_t counter_ = 0;
};

}  // namespace perdure
