// What becomes of a process's steps when it has ended, and whether its result stands.

#include <fmt/core.h>

#include <algorithm>

#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/workers/external_steps.hpp"

namespace perdure {

bool ExternalSteps::on_process_end(Decision& decision, ToolReply& exit) {
  Attempt& attempt = *task_.attempt;
  const bool succeeded = exit.delivery == Delivery::kSucceeded;
  attempt.key_wait = KeyWait::kNone;
  has_ended_ = true;
  waiting_.clear();
  waiting_asks_.clear();
  for (auto& relay : relays_) relay.second = 0;
  const Failure lost{FailureClass::kTransient, errors::kWorkerLost,
                     "the task's process ended while it was running"};
  // An answer that the gateway is still waiting for is paid for, so it is recorded for the next attempt.
  std::erase_if(open_, [&](const auto& open) {
    const auto& [number, pending] = open;
    if (pending.relayed) return false;
    if (pending.step.kind == StepKind::kAgent) return true;
    const Step& step = log_.step(number);
    drop_model_call(decision, number);
    finish_step(
        decision, task_, {task_.attempts},
        {.step = number, .outcome = outcome_when_cut_off(step), .failure = lost, .usage = pending.usage});
    if (step.began.acts() && succeeded) {
      fail_attempt(decision, task_,
                   {lost.cause, lost.type,
                    fmt::format("{}: {}", call_label(step.began.name, step.began.agent), lost.message)});
    }
    return true;
  });

  if (was_stopped_ || !questions_.empty() || !held_back_.empty() || (succeeded && attempt.failure)) {
    // If a person has answered meanwhile, there is more to do than to wait.
    const auto is_open = [&](const StepPath& path) { return is_being_asked(decision.run, task_, path); };
    if (questions_.empty() || !std::ranges::all_of(questions_, is_open))
      attempt.stop(AttemptStop::kProcessEnded);
    return false;
  }
  if (succeeded) stop_attempt(decision, task_, AttemptStop::kProcessEnded);
  if (!fault_ || (exit.delivery != Delivery::kErrored && exit.delivery != Delivery::kRefused)) return true;
  exit.failure = {fault_->failure.cause, fault_->failure.type,
                  fmt::format("{}; then {}", fault_->failure.message, exit.failure.message),
                  fault_->failure.retry_after};
  if (fault_->answer != kNoStep && log_.step(fault_->answer).replays())
    withdraw_invalid_answer(decision, task_, fault_->answer);
  return true;
}

void ExternalSteps::on_success(Decision& decision) { paths_.withdraw_unclaimed(decision, task_); }

}  // namespace perdure
