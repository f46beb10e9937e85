#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "engine/commands/answers.hpp"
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
  bool is_new = false;
  std::optional<InterruptAnswer> answer;
  bool retries = false;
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

  // Does the run's callables on this thread until the run rests. Returns the number of its last record.
  Result<std::uint64_t> carry(Stretch stretch);

  const Store& store() const { return host_->store(); }
  // Takes the process's variables as they are now, for the calls to come.
  Environment::Snapshot read_environment();

 private:
  struct Carried {
    Runtime::RunHandle live;
    std::shared_ptr<CallerThread> caller;
  };

  Result<Runtime::RunHandle> take_up(Service& service, const Stretch& stretch);
  void begin(Service& service, const Stretch& stretch, const std::shared_ptr<CallerThread>& caller);
  void dismiss(const std::shared_ptr<CallerThread>& caller, Result<std::uint64_t> end);
  void fail(const Error& error);
  void on_released(const Run& run) override;

  std::shared_ptr<Environment> environment_ = Environment::of_process();
  // These four belong to the host's thread.
  CodeOperators* operators_ = nullptr;
  ByName<Carried> carried_;
  std::set<std::shared_ptr<CallerThread>> callers_;
  std::optional<Error> failure_;
  std::unique_ptr<Host> host_;  // Last, so that its thread ends before the others go.
};

}  // namespace perdure
