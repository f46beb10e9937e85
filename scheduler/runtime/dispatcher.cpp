#include "scheduler/runtime/dispatcher.hpp"

#include <algorithm>

namespace perdure {

void Dispatcher::add_run(Run& run, unsigned backfill_runs) {
  DagSlots& dag = dags_[run.origin.dag];
  dag.semaphore.shared_name = semaphore_of_tasks(run.origin.dag);
  RunSlots& slots = runs_[run.id];
  slots.run = &run;
  slots.dag = &dag;
  // One that another process had let in goes before all that wait.
  slots.age = {others_ != nullptr && run.has_place() ? Timestamp() : run.created_at, ++counter_};
  slots.backfill_runs = backfill_runs;
  slots.admitted = run.needs_no_place();
  if (!slots.admitted) (backfill_runs > 0 ? dag.waiting_backfills : dag.waiting).emplace(slots.age, &slots);
  // A file that is only being tried must not change the limits of real runs.
  if (!dag.pinned && (!run.origin.fork || !dag.limits)) set_limits(dag, run.definitions.back().dag);
  admit(dag);
  if (run.needs_no_place()) size_run(slots);
  for (const TaskNumber task : run.queued_tasks) update(run, run.task(task));
}

void Dispatcher::note_waiting(const Run& run) {
  if (run.waiting && has_admitted(run)) {
    waiting_runs_.insert(run.id);
  } else {
    waiting_runs_.erase(run.id);
  }
}

void Dispatcher::remove_run(const std::string& run_id) {
  const auto found = runs_.find(run_id);
  if (found == runs_.end()) return;
  RunSlots& slots = found->second;
  DagSlots& dag = *slots.dag;
  PERDURE_CHECK(slots.running.empty());
  for (auto& [key, lane] : slots.lanes) unpark(lane);
  dag.waiting.erase(slots.age);
  dag.waiting_backfills.erase(slots.age);
  if (dag.active.erase(&slots) > 0 && slots.backfill_runs > 0) --dag.active_backfills;
  release_shared(slots, nullptr);
  dag.are_runs_refused = dag.are_backfills_refused = false;
  waiting_runs_.erase(run_id);
  runs_.erase(found);
  admit(dag);
}

void Dispatcher::set_aside(const Run& run) {
  RunSlots& slots = runs_.at(run.id);
  PERDURE_CHECK(slots.admitted && slots.queued.empty() && slots.running.empty());
  for (auto& [key, lane] : slots.lanes) unpark(lane);
  slots.lanes.clear();
  slots.run = nullptr;
}

void Dispatcher::block_run(const Run& run, bool is_blocked) {
  const auto found = runs_.find(run.id);
  if (found != runs_.end() && std::exchange(found->second.is_blocked, is_blocked) != is_blocked)
    size_run(found->second);
}

void Dispatcher::update(const Run& run, Task& task) {
  const auto found = runs_.find(run.id);
  if (found == runs_.end() || task.attempt) return;
  RunSlots& slots = found->second;
  if (const auto running = slots.running.extract(&task)) {
    for (Semaphore* semaphore : running.mapped()->semaphores) {
      --semaphore->used;
      semaphore->is_refused = false;
      refresh(*semaphore);
    }
    release_shared(slots, &task);
  }
  if (task.state() != TaskState::kQueued) {
    slots.queued.erase(&task);
    return;
  }
  Lane& lane = lane_for(slots, task);
  if (std::exchange(slots.queued[&task], &lane) == &lane) return;
  lane.tasks.push_back(&task);
  if (lane.parked_at == nullptr) park(lane, everything_);
}

std::optional<Dispatcher::Choice> Dispatcher::next() {
  while (Lane* lane = best_lane()) {
    unpark(*lane);
    RunSlots& slots = *lane->run;
    const auto is_here = [&](const Task* task) {
      const auto queued = slots.queued.find(task);
      return queued != slots.queued.end() && queued->second == lane;
    };
    while (!lane->tasks.empty() && !is_here(lane->tasks.front())) lane->tasks.pop_front();
    if (lane->tasks.empty()) continue;
    if (const auto full = std::ranges::find_if(lane->semaphores, &Semaphore::is_full);
        full != lane->semaphores.end()) {
      park(*lane, **full);
      continue;
    }
    Task* task = lane->tasks.front();
    if (Semaphore* closed = semaphore_that_others_close(*lane, *task)) {
      park(*lane, *closed);
      continue;
    }
    lane->tasks.pop_front();
    slots.running.insert(slots.queued.extract(task));
    for (Semaphore* semaphore : lane->semaphores) {
      ++semaphore->used;
      refresh(*semaphore);
    }
    slots.dag->last_turn = ++counter_;
    if (!lane->tasks.empty()) park(*lane, everything_);
    return Choice{slots.run, task};
  }
  return std::nullopt;
}

void Dispatcher::pin_limits(const std::string& dag_id, std::shared_ptr<const Dag> dag) {
  DagSlots& slots = dags_[dag_id];
  slots.pinned = dag != nullptr;
  if (dag) set_limits(slots, std::move(dag));
}

void Dispatcher::size_pool(const std::string& name, std::size_t size) {
  Semaphore& semaphore = pool_semaphore(name);
  semaphore.size = size;
  semaphore.is_refused = false;
  refresh(semaphore);
}

void Dispatcher::size_machine(const DescriptorShares& shares) {
  processes_.size = shares.commands;
  servers_.size = shares.mcp_servers;
  requests_.size = shares.http_requests;
  for (Semaphore* semaphore : {&processes_, &servers_, &requests_}) refresh(*semaphore);
}

void Dispatcher::set_limits(DagSlots& dag, std::shared_ptr<const Dag> limits) {
  dag.limits = std::move(limits);
  const std::size_t size = dag.limits->max_active_tasks ? *dag.limits->max_active_tasks : SIZE_MAX;
  if (std::exchange(dag.semaphore.size, size) != size) {
    refresh(dag.semaphore);
    for (RunSlots* run : dag.active) size_run(*run);
  }
  admit(dag);
}

// The oldest waiting run that fits. A backfill at its own limit does not keep later runs out.
Dispatcher::RunSlots* Dispatcher::next_to_admit(const DagSlots& dag) {
  if (dag.are_runs_refused ||
      (dag.limits->max_active_runs && dag.active.size() >= *dag.limits->max_active_runs))
    return nullptr;
  RunSlots* other = dag.waiting.empty() ? nullptr : dag.waiting.begin()->second;
  if (dag.waiting_backfills.empty() || dag.are_backfills_refused) return other;
  RunSlots* backfill = dag.waiting_backfills.begin()->second;
  const bool goes_first =
      dag.active_backfills < backfill->backfill_runs && (other == nullptr || backfill->age < other->age);
  return goes_first ? backfill : other;
}

void Dispatcher::admit(DagSlots& dag) {
  while (RunSlots* run = next_to_admit(dag)) {
    if (!others_admit(*run)) continue;
    (run->backfill_runs > 0 ? dag.waiting_backfills : dag.waiting).erase(run->age);
    run->admitted = true;
    dag.active.insert(run);
    if (run->backfill_runs > 0) ++dag.active_backfills;
    size_run(*run);
  }
  if (dag.waiting.empty() && dag.waiting_backfills.empty()) {
    with_waiting_runs_.erase(&dag);
  } else {
    with_waiting_runs_.insert(&dag);
  }
}

void Dispatcher::size_run(RunSlots& run) {
  run.semaphore.size = run.dag->limits->max_active_tasks ? SIZE_MAX : Limits::kActiveTasksPerRun;
  if (!run.admitted || run.is_blocked) run.semaphore.size = 0;
  // Thousands of runs can be let in at once, and best_lane() looks at every open semaphore.
  for (auto& [key, lane] : run.lanes) {
    if (lane.parked_at != &run.semaphore) continue;
    unpark(lane);
    park(lane, everything_);
  }
}

Dispatcher::Semaphore& Dispatcher::pool_semaphore(const std::string& name) {
  return pools_.try_emplace(name, Semaphore{.size = kDefaultPoolSize, .shared_name = semaphore_of_pool(name)})
      .first->second;
}

Dispatcher::LaneKey Dispatcher::lane_key_of(const Task& task) {
  const auto* call = std::get_if<CallWork>(&task.def->work);
  const auto* agent = std::get_if<AgentWork>(&task.def->work);
  Load load = agent != nullptr && agent->starts_servers ? Load::kServers : Load::kNone;
  if (call != nullptr && std::holds_alternative<ProcessDef>(call->target)) load = Load::kCommand;
  if (call != nullptr && std::holds_alternative<HttpDef>(call->target)) load = Load::kRequest;
  return {task.def->priority, task.def->pool, load};
}

Dispatcher::Lane& Dispatcher::lane_for(RunSlots& run, const Task& task) {
  const auto [place, is_new] = run.lanes.try_emplace(lane_key_of(task));
  Lane& lane = place->second;
  if (!is_new) return lane;
  const auto& [priority, pool, load] = place->first;
  lane.run = &run;
  lane.order = {-priority, run.age, ++counter_};
  lane.semaphores = {&run.semaphore, &run.dag->semaphore, &everything_};
  if (!pool.empty()) lane.semaphores.push_back(&pool_semaphore(pool));
  if (load == Load::kCommand || load == Load::kServers) lane.semaphores.push_back(&processes_);
  if (load == Load::kServers) lane.semaphores.push_back(&servers_);
  if (load == Load::kRequest) lane.semaphores.push_back(&requests_);
  return lane;
}

Dispatcher::Lane* Dispatcher::best_lane() const {
  const auto rank = [](const Lane* lane) {
    return std::tie(std::get<0>(lane->order), lane->run->dag->last_turn, lane->order);
  };
  Lane* best = nullptr;
  for (const Semaphore* semaphore : open_) {
    for (const auto& [dag, lanes] : semaphore->parked) {
      if (Lane* first = lanes.begin()->second; best == nullptr || rank(first) < rank(best)) best = first;
    }
  }
  return best;
}

void Dispatcher::park(Lane& lane, Semaphore& semaphore) {
  lane.parked_at = &semaphore;
  semaphore.parked[lane.run->dag].emplace(lane.order, &lane);
  refresh(semaphore);
}

void Dispatcher::unpark(Lane& lane) {
  Semaphore* semaphore = std::exchange(lane.parked_at, nullptr);
  if (semaphore == nullptr) return;
  const auto lanes = semaphore->parked.find(lane.run->dag);
  lanes->second.erase(lane.order);
  if (lanes->second.empty()) semaphore->parked.erase(lanes);
  refresh(*semaphore);
}

void Dispatcher::refresh(Semaphore& semaphore) {
  if (semaphore.is_full() || semaphore.parked.empty()) {
    open_.erase(&semaphore);
  } else {
    open_.insert(&semaphore);
  }
}

}  // namespace perdure
