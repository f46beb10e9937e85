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

bool Dispatcher::take_shared(RunSlots& run, const Task* task, const std::string& semaphore, std::size_t size,
                             const std::string& after_runs_of) {
  const std::int64_t rank = task == nullptr ? 0 : -std::int64_t{task->def->priority};
  if (!others_->take(semaphore, {size, rank, run.age.first, after_runs_of})) {
    while (const auto slot = run.shared.extract(task)) others_->put_back(slot.mapped());
    return false;
  }
  run.shared.emplace(task, semaphore);
  return true;
}

void Dispatcher::release_shared(RunSlots& run, const Task* task) {
  while (const auto slot = run.shared.extract(task)) others_->release(slot.mapped());
}

bool Dispatcher::others_admit(RunSlots& run) {
  if (others_ == nullptr) return true;
  DagSlots& dag = *run.dag;
  const std::string& id = run.run->origin.dag;
  if (run.backfill_runs > 0 && !take_shared(run, nullptr, semaphore_of_backfills(id), run.backfill_runs)) {
    dag.are_backfills_refused = true;
    return false;
  }
  const std::optional<std::size_t> most = dag.limits->max_active_runs;
  const std::string after_runs_of = run.run->has_place() ? "" : id;
  dag.are_runs_refused = most && !(take_shared(run, nullptr, semaphore_of_runs(id), *most, after_runs_of) &&
                                   take_shared(run, nullptr, semaphore_of_run(run.run->id), INT32_MAX));
  if (run.shared.contains(nullptr)) admitted_.push_back(run.run->id);
  return !dag.are_runs_refused;
}

Dispatcher::Semaphore* Dispatcher::semaphore_that_others_close(const Lane& lane, const Task& task) {
  if (others_ == nullptr) return nullptr;
  for (Semaphore* semaphore : lane.semaphores) {
    if (semaphore->shared_name.empty() || semaphore->size == SIZE_MAX ||
        take_shared(*lane.run, &task, semaphore->shared_name, semaphore->size))
      continue;
    semaphore->is_refused = true;
    refused_.insert(semaphore);
    return semaphore;
  }
  return nullptr;
}

void Dispatcher::ask_others_again() {
  for (Semaphore* semaphore : std::exchange(refused_, {})) {
    semaphore->is_refused &= others_->is_closed(semaphore->shared_name);
    if (semaphore->is_refused) refused_.insert(semaphore);
    refresh(*semaphore);
  }
  std::vector<DagSlots*> dags(with_waiting_runs_.begin(), with_waiting_runs_.end());
  std::ranges::sort(dags, {}, [](const DagSlots* dag) { return dag->semaphore.shared_name; });
  for (DagSlots* dag : dags) {
    dag->are_runs_refused &= others_->is_closed(semaphore_of_runs(dag->limits->id));
    dag->are_backfills_refused &= others_->is_closed(semaphore_of_backfills(dag->limits->id));
    admit(*dag);
  }
}

}  // namespace perdure
