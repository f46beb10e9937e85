// What the dispatcher can tell people about its queues.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {
namespace {

std::string waits_for_runs(const Run& run, std::size_t active) {
  return fmt::format("waits for max_active_runs: {} has {}", run.origin.dag, count_of(active, "active run"));
}

std::string waits_for_backfill(std::size_t active) {
  return fmt::format("waits for its backfill, which has {}", count_of(active, "active run"));
}

std::string waits_for_tasks(const Run& run, std::size_t running) {
  return fmt::format("waits for max_active_tasks: {} has {}", run.origin.dag,
                     count_of(running, "running task"));
}

std::string waits_for_pool(const std::string& name, std::size_t size) {
  return fmt::format("waits for a slot in pool {0}, which has {1}; `perdure pool {0} SIZE` changes that",
                     name, size);
}

std::size_t used_at(const SharedUse& use, const std::string& semaphore) {
  const auto found = use.by_semaphore.find(semaphore);
  return found == use.by_semaphore.end() ? 0 : found->second.used;
}

}  // namespace

std::string SharedUse::why_waiting(const Run& run) const {
  if (run.state() != RunState::kQueued || run.needs_no_place()) return "";
  const std::optional<unsigned> most = run.definitions.back().dag->max_active_runs;
  const std::size_t active = used_at(*this, Dispatcher::semaphore_of_runs(run.origin.dag));
  if (most && active >= *most) return waits_for_runs(run, active);
  const std::size_t backfilled = used_at(*this, Dispatcher::semaphore_of_backfills(run.origin.dag));
  return run.origin.backfill_runs > 0 && backfilled >= run.origin.backfill_runs
             ? waits_for_backfill(backfilled)
             : "";
}

std::string SharedUse::why_waiting(const Run& run, const Task& task) const {
  if (const std::string& pool = task.def->pool; !pool.empty()) {
    const auto sized = pool_sizes.find(pool);
    const std::size_t size = sized == pool_sizes.end() ? Dispatcher::kDefaultPoolSize : sized->second;
    if (used_at(*this, Dispatcher::semaphore_of_pool(pool)) >= size) return waits_for_pool(pool, size);
  }
  const std::optional<unsigned> most = run.definitions.back().dag->max_active_tasks;
  const std::size_t running = used_at(*this, Dispatcher::semaphore_of_tasks(run.origin.dag));
  if (most && running >= *most) return waits_for_tasks(run, running);
  const std::string of_run = why_waiting(run);
  return of_run.empty() ? "" : "its run " + of_run;
}

std::string Dispatcher::why_waiting(const Run& run) const {
  const auto found = runs_.find(run.id);
  if (found == runs_.end() || found->second.admitted) return "";
  const DagSlots& dag = *found->second.dag;
  const std::size_t most = dag.limits->max_active_runs ? *dag.limits->max_active_runs : SIZE_MAX;
  if (dag.are_runs_refused || dag.active.size() >= most)
    return waits_for_runs(run, std::max(dag.active.size(), most));
  return waits_for_backfill(std::max(dag.active_backfills, found->second.backfill_runs));
}

std::string Dispatcher::why_waiting(const Run& run, const Task& task) const {
  const auto found = runs_.find(run.id);
  if (found == runs_.end()) return "";
  const RunSlots& slots = found->second;
  if (!slots.admitted) return "its run " + why_waiting(run);
  if (slots.is_blocked) return "waits for other tasks of its run to stop";
  if (const auto pool = pools_.find(task.def->pool); pool != pools_.end() && pool->second.is_full())
    return waits_for_pool(pool->first, pool->second.size);
  if (slots.dag->semaphore.is_full())
    return waits_for_tasks(run, std::max(slots.dag->semaphore.used, slots.dag->semaphore.size));
  if (slots.semaphore.is_full()) {
    return fmt::format("waits for one of its run's {} running tasks; max_active_tasks changes that number",
                       slots.semaphore.used);
  }
  const Load load = std::get<Load>(lane_key_of(task));
  if ((load == Load::kCommand || load == Load::kServers) && processes_.is_full())
    return fmt::format("waits for one of {} running commands", processes_.used);
  constexpr std::string_view kAdvice = "a higher limit on open files allows more";
  if (load == Load::kServers && servers_.is_full())
    return fmt::format("waits for one of {} tasks with MCP servers; {}", servers_.used, kAdvice);
  if (load == Load::kRequest && requests_.is_full())
    return fmt::format("waits for one of {} running http tasks; {}", requests_.used, kAdvice);
  return "is about to start";
}

std::size_t Dispatcher::unfinished_runs(std::string_view dag_id) const {
  const auto found = dags_.find(dag_id);
  if (found == dags_.end()) return 0;
  return found->second.active.size() + found->second.waiting.size() + found->second.waiting_backfills.size();
}

ByName<Dispatcher::PoolUse> Dispatcher::pools() const {
  ByName<PoolUse> use;
  for (const auto& [name, semaphore] : pools_) use[name] = {semaphore.size, semaphore.used};
  for (const auto& [run, slots] : runs_) {
    for (const auto& [task, lane] : slots.queued) {
      if (!task->def->pool.empty()) ++use[task->def->pool].queued;
    }
  }
  return use;
}

ByName<std::size_t> Dispatcher::pool_sizes() const {
  ByName<std::size_t> sizes;
  for (const auto& [name, semaphore] : pools_) sizes[name] = semaphore.size;
  return sizes;
}

std::size_t Dispatcher::queued_tasks() const {
  std::size_t queued = 0;
  for (const auto& [run, slots] : runs_) queued += slots.queued.size();
  return queued;
}

}  // namespace perdure
