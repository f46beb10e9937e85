#include "operators/process/child.hpp"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "operators/process/session.hpp"

namespace perdure {

Child::Child(AsioLoop& loop, Watchdog& watchdog, Listener listener)
    : loop_(loop),
      watchdog_(watchdog),
      on_end_(std::move(listener.on_end)),
      streams_(loop, std::move(listener.on_output), std::move(listener.on_errors)),
      timer_(loop) {}

Child::~Child() {
  wait_for({});
  if (leader_ == 0) return;
  signal_session(leader_, SIGKILL);
  if (!reaped_ && kill(leader_, 0) == 0) reap_child(leader_);
  watchdog_.release(leader_);
}

Result<void, Errno> Child::start(Command& command) {
  // Proves that the child can be watched, and reserves the descriptor for it.
  Descriptor trial = open_process(getpid());
  if (!trial) return Errno{errno};
  PERDURE_ASSIGN(const auto pipes, streams_.open());
  PERDURE_TRY(watchdog_.announce(pipes));
  const auto spawned = spawn_session(command, pipes);
  if (!spawned) {
    watchdog_.withdraw();
    return spawned.error();
  }
  leader_ = *spawned;
  watchdog_.guard(leader_);
  if (command.is_confined) confined_.emplace(leader_, command.may_answer_run);
  streams_.start(std::move(command.input));
  trial.close();
  wait_for(open_process(leader_));
  if (!awaited_) {  // It cannot be watched after all, so it ends here.
    kill(-leader_, SIGKILL);
    timer_.start({}, [this] { look(); });
  }
  return {};
}

void Child::stop() {
  if (leader_ == 0 || ending_.stopped || reap_leader()) return;
  ending_.stopped = true;
  in_grace_ = true;
  signal_session(leader_, SIGTERM);
  kill(-leader_, SIGCONT);
  timer_.start(std::chrono::seconds(1), [this] {
    in_grace_ = false;
    look();
  });
}

bool Child::reap_leader() {
  if (reaped_) return true;
  int status = 0;
  const pid_t found = waitpid(leader_, &status, WNOHANG);
  if (found == leader_) ending_.status = status;
  reaped_ = found != 0;
  return reaped_;
}

// Runs when the awaited process has ended or the grace is over.
void Child::look() {
  if (!ending_.stopped) {
    if (!reap_leader() && awaited_) return;
    // The usual end, without the cost of a search: the group is empty and nobody holds the pipes.
    if (reaped_ && kill(-leader_, SIGKILL) != 0 && streams_.drain()) {
      finish();
      return;
    }
  }
  wait_for(signal_session(leader_, in_grace_ ? 0 : SIGKILL));
  if (awaited_) return;
  // A process that forked and exited during the search hid its child from it.
  if (std::exchange(in_grace_, false)) {
    look();
    return;
  }
  reap_leader();
  streams_.drain();
  finish();
}

void Child::wait_for(Descriptor process) {
  loop_.unwatch(awaited_.number());
  awaited_ = std::move(process);
  if (!awaited_) return;
  loop_.watch(awaited_.number(), AsioLoop::Readiness::kReadable, [this](AsioLoop::Readiness) { look(); });
}

void Child::finish() {
  wait_for({});
  timer_.cancel();
  streams_.close();
  confined_.reset();
  watchdog_.release(std::exchange(leader_, 0));
  on_end_(ending_);
}

}  // namespace perdure
