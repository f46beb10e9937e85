#include "scheduler/runtime/run_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/dag/compile.hpp"
#include "scheduler/runtime/run_summary.hpp"

namespace perdure {

Result<StoredRun> RunReader::find(std::string_view run_id) const {
  PERDURE_ASSIGN(std::optional<StoredRun> found, store_.find(run_id));
  if (found) return *std::move(found);
  return Error{errors::kNotFound, fmt::format("there is no run \"{}\"; `perdure runs` lists them",
                                              abbreviate(run_id, Limits::kNameBytes))};
}

Result<StoredRun> RunReader::find_whole(std::string_view run_id) const {
  PERDURE_ASSIGN(StoredRun stored, find(run_id));
  if (stored.summary.purged) return purged_error(stored.summary);
  return stored;
}

// A purge may come between any two reads.
Error RunReader::unreadable(std::string_view run_id, const Error& cause) const {
  if (const auto now = find_whole(run_id); !now) return now.error();
  return {errors::kStore, fmt::format("run {}: {}", run_id, cause.message)};
}

Result<void> RunReader::load_state(Run& run) {
  PERDURE_ASSIGN(const auto records, store_.read(run.id, Channel::kState, kWholeRun, 0));
  return apply_all(run, records);
}

Result<void> RunReader::load_steps(const Run& run, Task& task) const {
  if (task.steps) return {};
  PERDURE_ASSIGN(task.steps,
                 task.attempts > 0 ? read_steps(run.id, task.number) : std::make_unique<StepLog>());
  return {};
}

Result<std::unique_ptr<StepLog>> RunReader::read_steps(std::string_view run_id, TaskNumber task) const {
  auto steps = std::make_unique<StepLog>();
  PERDURE_ASSIGN(const auto records, store_.read(run_id, Channel::kSteps, task, 0));
  for (const StoredRecord& stored : records) {
    const Result<Record> record = decode_record(stored, {});
    if (!record) return unreadable(run_id, record.error());
    steps->apply(std::get<StepRecord>(record->body), record->time);
  }
  return steps;
}

Result<std::unique_ptr<Run>> RunReader::snapshot(std::string_view run_id) {
  PERDURE_TRY(find_whole(run_id));
  auto run = std::make_unique<Run>(std::string(run_id));
  PERDURE_TRY(load_state(*run));
  for (Task& task : run->tasks) {
    if (task.is_working()) PERDURE_TRY(load_steps(*run, task));
  }
  return run;
}

Result<void> RunReader::apply_stored(Run& run, Channel channel, TaskNumber task, Sequences part,
                                     const Visitor& visit) {
  PERDURE_ASSIGN(auto records, store_.read(run.id, channel, task, part.after));
  std::erase_if(records, [&](const StoredRecord& record) { return record.envelope.sequence > part.through; });
  return apply_all(run, records, visit);
}

Result<std::shared_ptr<const Dag>> RunReader::restore(const DagSource& source) {
  const Digest digest = sha256({source.path, std::string_view("\0", 1), source.document});
  std::unique_lock lock(mutex_);
  if (dags_.size() >= sweep_at_) {
    std::erase_if(dags_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * (dags_.size() + 8);
  }
  if (std::shared_ptr<const Dag> known = dags_[digest].lock()) return latest_ = known;
  lock.unlock();
  PERDURE_ASSIGN(const std::shared_ptr<const Dag> dag, restore_dag(source));
  lock.lock();
  dags_[digest] = dag;
  return latest_ = dag;
}

Result<void> RunReader::apply_all(Run& run, const std::vector<StoredRecord>& records, const Visitor& visit) {
  const DagRestorer restorer = [this](const DagSource& source) { return restore(source); };
  for (const StoredRecord& stored : records) {
    const auto record = decode_record(stored, restorer);
    if (!record) return unreadable(run.id, record.error());
    apply(run, *record);
    if (visit) visit(*record, stored.envelope.sequence);
  }
  return {};
}

}  // namespace perdure
