// What the dispatcher can tell people about its queues.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

std::string Dispatcher::why_waiting(const Run& run) const {
  const auto found = runs_.find(&run);
  if (found == runs_.end() || found->second.admitted) return "";
  const DagSlots& dag = *found->second.dag;
  if (dag.limits->max_active_runs && dag.active.size() >= *dag.limits->max_active_runs) {
    return fmt::format("waits for max_active_runs: {} has {}", run.origin.dag,
                       count_of(dag.active.size(), "active run"));
  }
  return fmt::format("waits for its backfill, which has {}", count_of(dag.active_backfills, "active run"));
}

std::string Dispatcher::why_waiting(const Run& run, const Task& task) const {
  const auto found = runs_.find(&run);
  if (found == runs_.end()) return "";
  const RunSlots& slots = found->second;
  if (!slots.admitted) return "its run " + why_waiting(run);
  if (slots.held) return "waits for other tasks of its run to stop";
  if (const auto pool = pools_.find(task.def->pool); pool != pools_.end() && pool->second.is_full()) {
    return fmt::format("waits for a slot in pool {0}, which has {1}; `perdure pool {0} SIZE` changes that",
                       pool->first, pool->second.size);
  }
  if (slots.dag->gate.is_full()) {
    return fmt::format("waits for max_active_tasks: {} has {}", run.origin.dag,
                       count_of(slots.dag->gate.used, "running task"));
  }
  if (slots.gate.is_full()) {
    return fmt::format("waits for one of its run's {} running tasks; max_active_tasks changes that number",
                       slots.gate.used);
  }
  if (std::get<bool>(lane_key_of(task)) && processes_.is_full()) {
    return fmt::format("waits for one of {} running commands", processes_.used);
  }
  return "is about to start";
}

std::size_t Dispatcher::unfinished_runs(std::string_view dag_id) const {
  const auto found = dags_.find(dag_id);
  if (found == dags_.end()) return 0;
  return found->second.active.size() + found->second.waiting.size() + found->second.waiting_backfills.size();
}

ByName<Dispatcher::PoolUse> Dispatcher::pools() const {
  ByName<PoolUse> use;
  for (const auto& [name, gate] : pools_) use[name] = {gate.size, gate.used};
  for (const auto& [run, slots] : runs_) {
    for (const auto& [task, lane] : slots.queued) {
      if (!task->def->pool.empty()) ++use[task->def->pool].queued;
    }
  }
  return use;
}

std::size_t Dispatcher::queued_tasks() const {
  std::size_t queued = 0;
  for (const auto& [run, slots] : runs_) queued += slots.queued.size();
  return queued;
}

}  // namespace perdure
