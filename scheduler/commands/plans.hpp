#pragma once

// What each command does to a run that is open. These functions read nothing and wait for nothing, so a dry
// run uses them too, on a copy of the run and on another thread.

#include "scheduler/commands/command.hpp"
#include "scheduler/commands/dag_files.hpp"
#include "scheduler/commands/settings.hpp"

namespace perdure {

// What a command depends on outside its run. It is read before the command is planned.
struct CommandFacts {
  SettingSource settings;
  Timestamp now;
  bool is_in_daemon = false;
  CurrentFile file;             // For a retry, a clear or an undo of a DAG's run.
  bool was_taken_over = false;  // For an answer of not_ran: see late_calls.hpp.
};

// It points into the run, the command and the facts, and holds only until one of those changes.
struct CommandPlan {
  std::vector<Task*> journals;  // The tasks whose steps both functions need.
  std::function<Result<void>()> check = [] { return Result<void>(); };
  std::vector<Task*> stopped;  // The tasks that must not be running for `decide`.
  // A refusal records nothing. Without this function the run is not changed.
  std::function<Result<void>(Decision&)> decide;
  std::vector<std::string> warnings;
  bool drives = true;
  std::shared_ptr<const ReopenPlan> reopening;  // Of a retry or a clear.
  std::optional<TaskNumber> undone;             // Of an undo: its task, or kWholeRun.
};

// Whether CommandFacts::file is needed.
bool reads_file(const RunCommand& command, const Run& run);

// Refuses a command that only a DAG's run can take, for a program's run.
Result<void> check_fits_driver(const RunCommand& command, Driver driver, bool is_quarantined);

// Not for a StartCommand, which has no run yet.
Result<CommandPlan> plan_command(const RunCommand& command, Run& run, const CommandFacts& facts);

}  // namespace perdure
