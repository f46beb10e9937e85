#include "scheduler/library/embedded_host.hpp"

#include <fmt/core.h>

#include <csignal>

#include "operators/live/live_operators.hpp"
#include "scheduler/commands/start.hpp"
#include "scheduler/runtime/new_run.hpp"

namespace perdure {
namespace {

// Threads that start meanwhile keep this mask. So the program's signals go to its own threads, and a closed
// connection or a file size limit is an error to ours, with no handler installed.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
      sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Result<std::unique_ptr<EmbeddedHost>> EmbeddedHost::open(const std::string& folder,
                                                         std::unique_ptr<Store> store) {
  // At exit OpenSSL must outlast a static Store, and so must have been set up before it.
  sha256({random_hex(1)});
  auto opened = std::make_unique<EmbeddedHost>();
  EmbeddedHost& self = *opened;
  HostOptions options;
  (is_postgres_url(folder) ? options.store_url : options.data_directory) = folder;
  options.runtime.on_fatal = [&self](const Error& error) { self.fail(error); };
  const auto make_operators = [&self](AsioLoop& loop) {
    auto operators = std::make_unique<CodeOperators>(loop, make_embedded_operators(loop, self.environment_));
    self.operators_ = operators.get();
    return operators;
  };
  const SignalsBlocked blocked;
  PERDURE_ASSIGN(self.host_,
                 Host::open(options, Embedding{self.environment_, make_operators, std::move(store)}));
  self.host_->post([&self](Service& service) { service.runtime.observe(self); });
  return opened;
}

EmbeddedHost::~EmbeddedHost() {
  if (!host_) return;
  host_->post([this](Service& service) {
    if (!driven_.empty()) service.runtime.fail({errors::kStore, "the store was closed during the run"});
  });
}

Result<std::uint64_t> EmbeddedHost::drive(Stretch stretch) {
  if (host_->is_own_thread())
    return Error{errors::kUsage, "an approval's predicate cannot run an agent; use Approval::ask for that"};
  const auto caller = std::make_shared<CallerThread>();
  host_->post([this, caller, stretch = std::move(stretch)](Service& service) {
    begin(service.runtime, service.executor, stretch, caller);
  });
  return caller->serve();
}

Environment::Snapshot EmbeddedHost::read_environment() {
  Environment::Snapshot variables = Environment::of_process()->snapshot();
  environment_->replace(*variables);
  return variables;
}

void EmbeddedHost::begin(Runtime& runtime, Executor& executor, const Stretch& stretch,
                         const std::shared_ptr<CallerThread>& caller) {
  if (failure_) {
    caller->dismiss(*failure_);
    return;
  }
  callers_.insert(caller);
  // A refusal too may tell of a change that is still on its way to disk.
  const auto refuse = [this, &runtime, caller](const Error& error) {
    runtime.when_durable([this, caller, error] { dismiss(caller, error); });
  };
  if (!driven_.emplace(stretch.run_id, Driven{nullptr, caller}).second)
    return refuse(run_is_in_use(stretch.run_id));
  const auto done = [this, &runtime, stretch, caller, refuse](const Result<CommandOutcome>& outcome) {
    if (!outcome) {
      driven_.erase(stretch.run_id);
      return refuse(outcome.error());
    }
    // Calls leave only after a commit, so none can have missed this.
    operators_->attach(*stretch.dag, {stretch.program, caller, [&runtime](EventLoop::Job job) {
                                        runtime.when_durable(std::move(job));
                                      }});
    driven_.at(stretch.run_id).live = outcome->live;
  };
  executor.execute({stretch.run_id, kProgramActor, stretch.action, stretch.dag}, done);
}

void EmbeddedHost::on_released(const Run& run) {
  const auto found = driven_.find(run.id);
  if (found == driven_.end() || !found->second.live) return;
  const Driven driven = std::move(driven_.extract(found).mapped());
  operators_->detach(*run.definitions.back().dag);
  dismiss(driven.caller, driven.live->head.sequence);
}

void EmbeddedHost::dismiss(const std::shared_ptr<CallerThread>& caller, Result<std::uint64_t> end) {
  caller->dismiss(std::move(end));
  callers_.erase(caller);
}

void EmbeddedHost::fail(const Error& error) {
  failure_ = {error.type,
              error.message + ". Nothing more is done; mend that, open the store again and resume"};
  for (const auto& [id, driven] : driven_)
    driven.caller->dismiss(Error{error.type, fmt::format("run {}: {}", id, failure_->message)});
  for (const auto& caller : std::exchange(callers_, {})) caller->dismiss(*failure_);
}

}  // namespace perdure
