#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "scheduler/commands/executor.hpp"
#include "scheduler/host/host.hpp"
#include "scheduler/library/code_operators.hpp"

namespace perdure {

// Who a program's records are from.
inline constexpr const char* kProgramActor = "program";

// One stretch of a run: from its start or a decision until it ends or pauses.
struct Stretch {
  const Program* program = nullptr;
  std::string run_id;
  std::shared_ptr<const Dag> dag;  // Bound to the program.
  CommandAction action;
};

// A Host inside a program. Any thread may use it, and it must outlive those calls.
class EmbeddedHost final : private RunObserver {
 public:
  // On the store if one is given, otherwise on the data folder or PostgreSQL URL.
  static Result<std::unique_ptr<EmbeddedHost>> open(const std::string& folder, std::unique_ptr<Store> store);

  EmbeddedHost() = default;
  EmbeddedHost(const EmbeddedHost&) = delete;
  EmbeddedHost& operator=(const EmbeddedHost&) = delete;
  // A run that is still under way, as when its tool calls exit(), is left as a crash would leave it.
  ~EmbeddedHost() override;

  // Does the run's callables on this thread until the run ends or pauses. Returns the number of its last
  // record.
  Result<std::uint64_t> drive(Stretch stretch);

  const Store& store() const { return host_->store(); }
  // Takes the process's variables as they are now, for the calls to come.
  Environment::Snapshot read_environment();

 private:
  struct Driven {
    Runtime::RunHandle live;  // Null until its command has been accepted.
    std::shared_ptr<CallerThread> caller;
  };

  void begin(Runtime& runtime, Executor& executor, const Stretch& stretch,
             const std::shared_ptr<CallerThread>& caller);
  void dismiss(const std::shared_ptr<CallerThread>& caller, Result<std::uint64_t> end);
  void fail(const Error& error);
  void on_released(const Run& run) override;

  std::shared_ptr<Environment> environment_ = Environment::of_process();
  // These four belong to the host's thread.
  CodeOperators* operators_ = nullptr;
  ByName<Driven> driven_;
  std::set<std::shared_ptr<CallerThread>> callers_;
  std::optional<Error> failure_;
  std::unique_ptr<Host> host_;  // Last, so that its thread ends before the others go.
};

}  // namespace perdure
