// The dispatcher's part in limits that several processes share.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "scheduler/runtime/dispatcher.hpp"

namespace perdure {

std::string Dispatcher::lane_of(const std::string& dag_id, unsigned backfill_runs) {
  return fmt::format("{}/{}", backfill_runs, dag_id);
}

unsigned Dispatcher::backfill_runs_in(std::string_view lane) {
  unsigned backfill_runs = 0;
  std::from_chars(lane.data(), lane.data() + lane.size(), backfill_runs);
  return backfill_runs;
}

std::vector<std::string> Dispatcher::waiting_lanes() const {
  std::vector<std::string> lanes;
  for (const DagSlots* dag : with_waiting_runs_) {
    for (const auto* queue : {&dag->waiting, &dag->waiting_backfills}) {
      for (const auto& [age, run] : *queue)
        lanes.push_back(lane_of(run->run->origin.dag, run->backfill_runs));
    }
  }
  return lanes;
}

std::size_t Dispatcher::admitted_runs() const {
  std::size_t admitted = runs_.size();
  for (const DagSlots* dag : with_waiting_runs_)
    admitted -= dag->waiting.size() + dag->waiting_backfills.size();
  return admitted;
}

bool Dispatcher::take_shared(RunSlots& run, const Task* task, const std::string& gate, std::size_t size) {
  if (!others_->take(gate, {size, task == nullptr ? 0 : -std::int64_t{task->def->priority}, run.age.first})) {
    give_back_shared(run, task);
    return false;
  }
  run.shared.emplace(task, gate);
  return true;
}

void Dispatcher::give_back_shared(RunSlots& run, const Task* task) {
  while (const auto slot = run.shared.extract(task)) others_->give_back(slot.mapped());
}

bool Dispatcher::others_admit(RunSlots& run) {
  if (others_ == nullptr) return true;
  DagSlots& dag = *run.dag;
  const std::string& id = run.run->origin.dag;
  if (run.backfill_runs > 0 && !take_shared(run, nullptr, gate_of_backfills(id), run.backfill_runs)) {
    dag.are_backfills_refused = true;
    return false;
  }
  std::optional<std::size_t> most = dag.limits->max_active_runs;
  if (most && run.run->state() != RunState::kRunning)
    *most -= std::min(*most, others_->runs_between_owners(id));
  dag.are_runs_refused = most && !(take_shared(run, nullptr, gate_of_runs(id), *most) &&
                                   take_shared(run, nullptr, gate_of_run(run.run->id), INT32_MAX));
  return !dag.are_runs_refused;
}

Dispatcher::Gate* Dispatcher::gate_that_others_close(const Lane& lane, const Task& task) {
  if (others_ == nullptr) return nullptr;
  for (Gate* gate : lane.gates) {
    if (gate->shared_name.empty() || gate->size == SIZE_MAX ||
        take_shared(*lane.run, &task, gate->shared_name, gate->size))
      continue;
    gate->is_refused = true;
    refused_.insert(gate);
    return gate;
  }
  return nullptr;
}

void Dispatcher::ask_others_again() {
  for (Gate* gate : std::exchange(refused_, {})) {
    gate->is_refused = false;
    refresh(*gate);
  }
  std::vector<DagSlots*> dags(with_waiting_runs_.begin(), with_waiting_runs_.end());
  std::ranges::sort(dags, {}, [](const DagSlots* dag) { return dag->gate.shared_name; });
  for (DagSlots* dag : dags) {
    dag->are_runs_refused = dag->are_backfills_refused = false;
    admit(*dag);
  }
}

}  // namespace perdure
