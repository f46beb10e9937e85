#include "scheduler/library/run_history.hpp"

#include <fmt/core.h>

#include <set>

#include "engine/dag/compile.hpp"
#include "scheduler/runtime/run_reader.hpp"

namespace perdure {
namespace {

// The step that the record has just begun or finished, if any. A reused call is finished as it begins.
const Step* step_touched_by(const Record& record, const StepLog& log) {
  const auto* body = std::get_if<StepRecord>(&record.body);
  if (const auto* finished = std::get_if<StepFinished>(body)) return &log.step(finished->step);
  return std::get_if<StepBegan>(body) != nullptr ? &log.steps().back() : nullptr;
}

}  // namespace

Result<RunHistory> history_of(const std::string& run_id, std::vector<StoredRecord> records) {
  RunHistory history{std::make_unique<Run>(run_id), std::move(records)};
  Run& run = *history.run;
  std::set<StepNumber> listed;
  for (const StoredRecord& stored : history.records) {
    const auto record = decode_record(stored, restore_dag);
    if (!record) return Error{errors::kStore, fmt::format("run {}: {}", run_id, record.error().message)};
    apply(run, *record);
    if (run.origin.driver != Driver::kLibrary) {
      return Error{errors::kConflict, fmt::format("run {0} belongs to the DAG {1}, and not to a program; see "
                                                  "`perdure status {0}`",
                                                  run_id, run.origin.dag)};
    }
    if (run.tasks.empty()) continue;
    for (Task& task : run.tasks) {
      if (!task.steps) task.steps = std::make_unique<StepLog>();
    }
    if (record->task != history.task().number) continue;
    const Step* step = step_touched_by(*record, *history.task().steps);
    if (step != nullptr && step->replays() && listed.insert(step->number).second)
      history.results.push_back(step->number);
  }
  if (run.tasks.empty()) return Error{errors::kStore, fmt::format("run {} has no definition", run_id)};
  return history;
}

Result<RunHistory> read_history(const Store& store, const std::string& run_id, std::uint64_t through) {
  PERDURE_TRY(RunReader(store).find_whole(run_id));
  PERDURE_ASSIGN(std::vector<StoredRecord> records, store.read_all(run_id));
  if (records.size() > through) records.resize(through);
  return history_of(run_id, std::move(records));
}

}  // namespace perdure
