#pragma once

#include <optional>

#include "scheduler/commands/daemon_environment.hpp"
#include "scheduler/commands/mailbox.hpp"

namespace perdure {

// Takes a client's command to the executor of whichever process has its run.
class CommandRouter {
 public:
  CommandRouter(Runtime& runtime, const HostMode& mode, RequestReads& reads, const DagFiles& files,
                Executor& executor);

  // `done` is as for Executor::execute().
  void submit(RunCommand command, CommandDone done);
  // Only the first half of that, for a command that is not to be carried out as it is: see DaemonEnvironment.
  void consult_daemons(RunCommand command, DaemonEnvironment::Done done);
  // Answers the callers that wait for another process.
  void give_up();

 private:
  Executor& executor_;
  // Both only in a shared store.
  std::optional<DaemonEnvironment> daemons_;
  std::optional<Mailbox> mailbox_;
};

}  // namespace perdure
