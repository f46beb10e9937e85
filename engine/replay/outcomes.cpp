#include "engine/replay/outcomes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace perdure {
namespace {

StepFinished still_in_doubt(const Step& step, const StepFinished& reported) {
  Failure failure =
      reported.failure.value_or(Failure{FailureClass::kTransient, errors::kToolFailed, "an error"});
  const bool has_success_status = failure.type == errors::kHttpStatus && step.began.server().empty();
  failure.message = fmt::format(
      "it may have run in step {}, and stays in doubt until a resend succeeds{}: {}", step.entry(),
      has_success_status
          ? " (if this reply means that it ran, list its status in `success_status` and clear the task)"
          : "",
      failure.message);
  return {.step = step.number, .outcome = StepOutcome::kUnknown, .failure = std::move(failure)};
}

}  // namespace

StepOutcome outcome_when_cut_off(const Step& step) {
  return step.began.acts() ? StepOutcome::kUnknown : StepOutcome::kFailed;
}

StepFinished end_of_failed_call(const Step& step, Delivery delivery, bool errors_are_proof, Failure failure) {
  StepFinished end{.step = step.number, .outcome = StepOutcome::kFailed, .failure = std::move(failure)};
  if (delivery == Delivery::kNotSent) end.outcome = StepOutcome::kNotSent;
  if (delivery == Delivery::kUnknown) end.outcome = outcome_when_cut_off(step);
  if (!step.began.acts() || errors_are_proof) return end;
  if (delivery == Delivery::kObjected) end.own_failure = OwnFailure::kObjected;
  if (delivery == Delivery::kErrored) end.own_failure = OwnFailure::kErrored;
  return end;
}

StepFinished end_of_interrupted_process(const Step& step, Delivery exit) {
  const bool counts_as_cut_off = step.began.effect() == ToolEffect::kOnce || exit == Delivery::kUnknown;
  const StepOutcome outcome = counts_as_cut_off ? outcome_when_cut_off(step) : StepOutcome::kFailed;
  return {.step = step.number,
          .outcome = outcome,
          .failure =
              Failure{outcome == StepOutcome::kUnknown ? FailureClass::kDeferral : FailureClass::kTransient,
                      errors::kWorkerLost, "it ended early, since one of its steps could not go on"}};
}

bool was_cut_off_by_stop(const Task& task, Delivery delivery) {
  return delivery == Delivery::kUnknown && task.attempt->is_stopping();
}

bool agent_keeps_error(const Task& task, const StepFinished& end, Delivery delivery, OnError on_error) {
  return end.outcome == StepOutcome::kFailed && on_error == OnError::kTellModel &&
         !was_cut_off_by_stop(task, delivery);
}

bool process_keeps_error(const Step& step, const StepFinished& end, bool has_parent, OnError on_error) {
  const bool may_have_acted = end.own_failure && step.began.effect() == ToolEffect::kOnce;
  return on_error == OnError::kTellModel && (has_parent || may_have_acted);
}

StepFinished end_to_record(const StepLog& log, StepFinished reported, std::optional<KeptError> kept) {
  if (reported.outcome == StepOutcome::kUnknown) return reported;
  const Step& step = log.step(reported.step);
  const LedgerEntry* entry = log.ledger().find(step.entry());
  const bool is_error =
      kept || reported.outcome == StepOutcome::kErrored || reported.outcome == StepOutcome::kFailed;
  if (is_error && entry != nullptr && entry->in_doubt) return still_in_doubt(step, reported);
  if (kept) {
    reported.outcome = StepOutcome::kErrored;
    reported.result = std::move(kept->result);
    reported.failure = std::move(kept->failure);
  }
  return reported;
}

std::optional<Duration> resend_delay(const Task& task, const Step& step, unsigned resends_so_far) {
  constexpr Duration kDelay = std::chrono::milliseconds(500);
  constexpr Duration kLongest = std::chrono::minutes(1);  // A longer wait is left to the task's retry.
  if (step.end.outcome != StepOutcome::kUnknown || step.began.effect() != ToolEffect::kIdempotent)
    return std::nullopt;
  const Failure& failure = *step.end.failure;
  if (task.attempt->is_stopping() || step.superseded || resends_so_far >= Limits::kResendsPerAttempt ||
      !failure.retryable() || failure.retry_after > kLongest)
    return std::nullopt;
  return std::max(kDelay * (resends_so_far + 1), failure.retry_after);
}

}  // namespace perdure
