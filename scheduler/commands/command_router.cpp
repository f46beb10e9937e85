#include "scheduler/commands/command_router.hpp"

namespace perdure {

CommandRouter::CommandRouter(Runtime& runtime, const HostMode& mode, RequestReads& reads,
                             const DagFiles& files, Executor& executor)
    : executor_(executor) {
  if (!runtime.coordinator().is_shared()) return;
  daemons_.emplace(runtime, mode, reads, files);
  mailbox_.emplace(runtime, mode, reads, executor);
}

void CommandRouter::submit(RunCommand command, CommandDone done) {
  if (!mailbox_) return executor_.execute(std::move(command), std::move(done));
  daemons_->consult(std::move(command), [this, done = std::move(done)](Result<RunCommand> masked) {
    if (!masked) return done(masked.error());
    mailbox_->deliver(*std::move(masked), done);
  });
}

void CommandRouter::consult_daemons(RunCommand command, DaemonEnvironment::Done done) {
  if (!daemons_) return done(std::move(command));
  daemons_->consult(std::move(command), std::move(done));
}

void CommandRouter::give_up() {
  if (!mailbox_) return;
  daemons_->give_up();
  mailbox_->give_up();
}

}  // namespace perdure
