#pragma once

#include <functional>
#include <memory>

#include "scheduler/commands/command.hpp"
#include "scheduler/commands/dag_files.hpp"
#include "scheduler/commands/host_mode.hpp"

namespace perdure {

// The one place where a command reaches its run. Every command takes the same stages: open the run, check
// that this process may change it, mask people's text, read what else the command depends on, deal with
// deadlines that have passed, plan, load the steps, stop the tasks that are in the way, and decide. The loop
// goes on between stages, so after each wait the command is planned again. plans.hpp has what differs by
// command.
class Executor {
 public:
  Executor(Runtime& runtime, const HostMode& mode, RequestReads& reads, const DagFiles& files)
      : runtime_(runtime), mode_(mode), reads_(reads), files_(files) {}

  // `done` runs in the job that decides, perhaps at once, so what it writes is committed with the command.
  // It must tell nobody before that is on disk. Stopping tasks can take their grace period: `on_stopping`
  // runs before that, in the job that stops them.
  void execute(RunCommand command, CommandDone done, std::function<void()> on_stopping = {});

  // errors::kStoreBusy once this process takes no more commands.
  Result<void> check_takes_work() const;

 private:
  struct Job;
  using JobPtr = std::shared_ptr<Job>;
  using Stage = Result<void> (Executor::*)(const JobPtr&);

  void go(const JobPtr& job, Stage stage);
  static void finish(const JobPtr& job, Result<CommandOutcome> outcome);
  void skip_tick_or_refuse(const JobPtr& job, const Error& refusal);
  void load_then_decide(const JobPtr& job, const std::vector<Task*>& tasks);

  Result<void> begin(const JobPtr& job);
  Result<void> begin_start(const JobPtr& job);
  Result<void> reserve(const JobPtr& job);
  Result<void> open(const JobPtr& job);
  Result<void> create(const JobPtr& job);
  Result<void> admit(const JobPtr& job);
  Result<void> read_facts(const JobPtr& job);
  Result<void> decide(const JobPtr& job);
  Result<void> check_may_change(const RunCommand& command, Driver driver, bool is_quarantined) const;
  void expire_overdue(LiveRun& live);

  Runtime& runtime_;
  const HostMode& mode_;
  RequestReads& reads_;
  const DagFiles& files_;
};

}  // namespace perdure
