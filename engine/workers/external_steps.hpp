#pragma once

// The step protocol's client on behalf of a task's own process. It decides nothing that engine/replay does:
// it puts each request to the protocol, keeps those that must wait, and passes the verdicts on.

#include <map>
#include <memory>
#include <optional>

#include "engine/replay/call_order.hpp"
#include "engine/replay/external_failures.hpp"
#include "engine/replay/external_paths.hpp"
#include "engine/replay/external_pause.hpp"
#include "engine/workers/external_call.hpp"
#include "engine/workers/gateway_calls.hpp"

namespace perdure {

// It lasts for one incarnation of the process. Every request whose id is not 0 gets one ExternalReply, as an
// effect.
class ExternalSteps {
 public:
  // `model` is null if the task names none.
  ExternalSteps(Task& task, StepNumber process, std::shared_ptr<const Transcript> model)
      : task_(task), log_(*task.steps), process_(process), paths_(log_), gateway_(task, std::move(model)) {}

  void on_request(Decision& decision, ExternalRequest request);
  void on_relayed(Decision& decision, StepNumber number, ModelReply reply);
  void on_woken(Decision& decision);

  // Settles the steps that the process left open. Returns false if it did not get to the end of its work,
  // whatever its exit code says. The attempt then has its failure or its interrupt, or goes on later.
  bool on_process_end(Decision& decision, ToolReply& exit);
  // Withdraws what earlier incarnations recorded and this one had no use for.
  void on_success(Decision& decision);

 private:
  struct Pending {
    std::uint64_t request = 0;
    ExternalStep step;
    StepPath path;
    std::shared_ptr<const Transcript> relayed;  // If the engine makes the call.
    std::shared_ptr<const ToolResult> edit;
    unsigned resends = 0;
    Duration delay{};          // Before a resend.
    bool has_opening = false;  // Of an agent: its first model step was begun.
  };

  void take(Decision& decision, std::uint64_t id, ExternalStep step);
  void take(Decision& decision, std::uint64_t id, StepFinished end,
            std::optional<KeptError> kept = std::nullopt);
  void take(Decision& decision, std::uint64_t id, ExternalError error);
  void take(Decision& decision, std::uint64_t id, const ExternalAsk& ask);
  void take(Decision& decision, std::uint64_t id, ExternalRelay relay);
  void take(Decision& decision, std::uint64_t id, ExternalLeave leave);
  void take(Decision& decision, std::uint64_t id, ExternalLoss loss);
  void take(Decision& decision, std::uint64_t id, ExternalFault fault);
  void take(Decision& decision, std::uint64_t id, ExternalAbort abort);

  void take_wait(Decision& decision, std::uint64_t id, ExternalStep step);
  // Refuses a wait for which the process could not end without putting an effect in doubt.
  Result<void> check_may_wait(const ExternalStep& step, const StepPath& path) const;
  Result<StepPath> path_of(const ExternalStep& step);
  bool has_open_call(const StepPath& below) const;
  Result<StepPath> below_parent(const ExternalStep& step) const {
    return paths_.below_parent(step.kind, step.parent, step.call);
  }
  CallOrder order() const { return CallOrder(task_.attempt->effects); }
  bool is_closed() const { return is_being_ended_ && !task_.attempt->is_stopping(); }
  void end_if_idle(Decision& decision);
  void admit_waiting(Decision& decision);
  // Nothing, if the step is patient and could be a changed form of a call that has not been asked for yet.
  std::optional<ExternalCall> plan(Decision& decision, const ExternalStep& step, const StepPath& path);
  void admit(Decision& decision, Pending pending);
  void start(Decision& decision, Pending pending, StepNumber number);
  void finish_open_steps(Decision& decision, bool has_succeeded);
  void pass_on(Decision& decision, const Pending& pending, const Step& step);
  void tell_to_wait(Decision& decision, std::uint64_t id);
  static Error not_open(StepNumber step);
  void refuse(Decision& decision, std::uint64_t id, const Error& error) const;
  void send(Decision& decision, ExternalReply reply) const;

  Task& task_;
  const StepLog& log_;
  const StepNumber process_;
  ExternalPaths paths_;
  ExternalFailures failures_{log_};
  ExternalPause pause_;
  GatewayCalls gateway_;
  std::map<StepNumber, Pending> open_;
  std::map<StepPath, Pending> waiting_;  // For a key, or for an earlier effect of their answer.
  std::vector<std::pair<std::uint64_t, ExternalAsk>> waiting_asks_;  // For their keys to be read.
  std::optional<ExternalFault> fault_;
  bool is_being_ended_ = false;
  bool has_ended_ = false;
};

}  // namespace perdure
