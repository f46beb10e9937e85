#include "scheduler/runtime/fork_sources.hpp"

namespace perdure {
namespace {

// Of a type that `allow_failure` does not excuse.
Error source_error(const Error& cause) {
  return {errors::kForkStopped, "the fork's source cannot be read: " + cause.message};
}

}  // namespace

bool ForkSources::may_be_gone(const std::string& run_id, const Error& error) const {
  return run_id != fork_.sources.front() &&
         (error.type == errors::kPurged || error.type == errors::kNotFound);
}

Result<ForkSources::Runs> ForkSources::runs(RunReader& reader) {
  const std::scoped_lock lock(mutex_);
  if (runs_) return *runs_;
  Runs read;
  for (const std::string& id : fork_.sources) {
    Result<std::unique_ptr<Run>> run = reader.snapshot(id);
    if (run) {
      read.push_back(*std::move(run));
    } else if (!may_be_gone(id, run.error())) {
      return source_error(run.error());
    }
  }
  return runs_.emplace(std::move(read));
}

Result<std::shared_ptr<Recording>> ForkSources::recording_of(RunReader& reader, const std::string& task_id) {
  PERDURE_ASSIGN(const Runs sources, runs(reader));
  std::vector<RecordedTask> tasks;
  for (const std::shared_ptr<const Run>& run : sources) {
    const auto task = run->tasks_by_id.find(task_id);
    if (task == run->tasks_by_id.end() || task->second->attempts == 0) continue;
    Result<std::unique_ptr<StepLog>> steps = reader.read_steps(run->id, task->second->number);
    if (steps) {
      tasks.push_back({run, task->second, *std::move(steps)});
    } else if (!may_be_gone(run->id, steps.error())) {
      return source_error(steps.error());
    }
  }
  return std::make_shared<Recording>(std::move(tasks), fork_);
}

}  // namespace perdure
