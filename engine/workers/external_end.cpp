// What becomes of a process's steps when it has ended, and whether its result stands.

#include <fmt/core.h>

#include <algorithm>

#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/external_steps.hpp"

namespace perdure {

bool ExternalSteps::on_process_end(Decision& decision, ToolReply& exit) {
  Attempt& attempt = *task_.attempt;
  const bool succeeded = exit.delivery == Delivery::kSucceeded;
  attempt.waits_for_key = attempt.awaits_lookup = false;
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
    const bool acts = step.began.effect != ToolEffect::kRead;
    drop_model_call(decision, number);
    finish_step(decision, task_, {task_.attempts},
                {.step = number,
                 .outcome = acts ? StepOutcome::kUnknown : StepOutcome::kFailed,
                 .failure = lost,
                 .usage = pending.usage});
    if (acts && succeeded) {
      fail_attempt(decision, task_,
                   {lost.cause, lost.type,
                    fmt::format("{}: {}", call_label(step.began.name, step.began.agent), lost.message)});
    }
    return true;
  });

  if (was_stopped_ || !questions_.empty() || !held_back_.empty() || (succeeded && attempt.failure)) {
    // If a person has answered meanwhile, there is more to do than to wait.
    const auto is_open = [&](const StepPath& path) { return is_being_asked(decision.run, task_, path); };
    if (questions_.empty() || !std::ranges::all_of(questions_, is_open)) attempt.stopping = true;
    return false;
  }
  if (succeeded) stop_attempt(decision, task_);
  if (!fault_ || (exit.delivery != Delivery::kErrored && exit.delivery != Delivery::kRefused)) return true;
  exit.failure = {fault_->failure.cause, fault_->failure.type,
                  fmt::format("{}; then {}", fault_->failure.message, exit.failure.message),
                  fault_->failure.retry_after};
  if (fault_->answer != kNoStep && log_.step(fault_->answer).replays())
    supersede(decision, task_, log_.with_dependents(log_.step(fault_->answer)), SupersedeCause::kInvalid);
  return true;
}

void ExternalSteps::on_success(Decision& decision) {
  std::vector<StepNumber> unused = places_.unclaimed();
  const Step* opening = places_.first_new_opening();
  std::vector<std::string> parts;
  if (!unused.empty() && opening != nullptr && log_.step(unused.front()).began.kind == StepKind::kModel)
    parts = differing_parts(log_.step(unused.front()), opening->began);
  const SupersedeCause cause = parts.empty() ? SupersedeCause::kUnasked : SupersedeCause::kDiverged;
  supersede(decision, task_, std::move(unused), cause, std::move(parts));
}

}  // namespace perdure
