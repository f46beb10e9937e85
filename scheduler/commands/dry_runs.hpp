#pragma once

#include "scheduler/commands/command.hpp"
#include "scheduler/commands/dag_files.hpp"
#include "scheduler/commands/host_mode.hpp"

namespace perdure {

// Says what a retry, a clear, a cancel or an undo would do. The command's own plan is applied to a copy of
// the run, beside the loop, and the copy is thrown away.
class DryRuns {
 public:
  DryRuns(Runtime& runtime, const HostMode& mode, RequestReads& reads, const DagFiles& files)
      : runtime_(runtime), mode_(mode), reads_(reads), files_(files) {}

  // `done` gets the forecast as JSON text.
  void forecast(RunCommand command, std::function<void(Result<std::string>)> done);

 private:
  struct Rehearsal;
  void rehearse(const std::shared_ptr<Rehearsal>& rehearsal, std::function<void(Result<std::string>)> done);

  Runtime& runtime_;
  const HostMode& mode_;
  RequestReads& reads_;
  const DagFiles& files_;
};

}  // namespace perdure
