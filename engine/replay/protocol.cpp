#include "engine/replay/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/replay/admitter.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"

namespace perdure {
namespace {

bool token_is_live(const Task& task, AttemptToken token) {
  return task.state() == TaskState::kRunning && task.attempts == token.number;
}

// An error says nothing of the send before it. A 409 may even mean that the first is still at work.
void keep_in_doubt(const Step& step, StepFinished& end) {
  Failure failure = end.failure.value_or(Failure{FailureClass::kTransient, errors::kToolFailed, "an error"});
  failure.message = fmt::format(
      "it may have run in step {}, and stays in doubt until a resend succeeds (if this reply means "
      "that it ran, list its status in `success_status` and clear the task): {}",
      step.entry(), failure.message);
  end = {.step = end.step, .outcome = StepOutcome::kUnknown, .failure = std::move(failure)};
}

}  // namespace

bool look_up_keys(const Run& run, Task& task, std::span<const StepRequest> requests) {
  for (const StepRequest& request : requests) {
    const StepBegan& call = request.step;
    if (call.key.empty() || run.stop || is_being_asked(run, task, call.path)) continue;
    const Step* recorded = task.steps->current(call.path, call.kind);
    if (recorded != nullptr && recorded->replays() && differing_parts(*recorded, call).empty()) continue;
    if (!run.keys->look_up(run, task, call)) task.attempt->awaits_lookup = true;
  }
  return !task.attempt->awaits_lookup;
}

std::vector<Admission> begin_steps(Decision& decision, Task& task, AttemptToken token,
                                   std::span<StepRequest> requests,
                                   const std::function<bool(std::string_view)>& is_defined) {
  std::vector<Admission> admissions(requests.size());
  if (!token_is_live(task, token)) return admissions;
  Admitter admitter(decision, task, is_defined);
  for (const std::size_t i : admitter.screen(requests, admissions))
    admissions[i] = admitter.start(requests[i]);
  return admissions;
}

bool ask_about_steps(Decision& decision, Task& task, AttemptToken token, std::span<StepRequest> requests) {
  if (!token_is_live(task, token)) return true;
  // Both are for when the calls are begun.
  const Usage replayed = task.attempt->replayed;
  const bool waits_for_key = task.attempt->waits_for_key;
  const std::function<bool(std::string_view)> any_tool;
  std::vector<Admission> admissions(requests.size());
  Admitter(decision, task, any_tool, Admitter::Purpose::kAsk).screen(requests, admissions);
  task.attempt->replayed = replayed;
  task.attempt->waits_for_key = waits_for_key;
  return std::ranges::count(admissions, Admit::kLater, &Admission::verdict) == 0;
}

StepFinished end_of_failed_call(const Step& step, Delivery delivery, bool errors_are_proof, Failure failure) {
  StepFinished end{.step = step.number, .outcome = StepOutcome::kFailed, .failure = std::move(failure)};
  if (delivery == Delivery::kNotSent) end.outcome = StepOutcome::kNotSent;
  if (step.began.effect == ToolEffect::kRead) return end;
  if (delivery == Delivery::kUnknown) end.outcome = StepOutcome::kUnknown;
  if (delivery == Delivery::kObjected && !errors_are_proof) end.own_failure = OwnFailure::kObjected;
  if (delivery == Delivery::kErrored && !errors_are_proof) end.own_failure = OwnFailure::kErrored;
  return end;
}

bool finish_step(Decision& decision, Task& task, AttemptToken token, StepFinished end) {
  if (!token_is_live(task, token)) return false;
  const Step& step = task.steps->step(end.step);
  // An inner agent ends on each replay too.
  if (task.attempt && step.began.kind == StepKind::kAgent) task.attempt->order.end_agent(step.began.path);
  if (step.end.outcome != StepOutcome::kOpen) return false;
  const bool is_error = end.outcome == StepOutcome::kErrored || end.outcome == StepOutcome::kFailed;
  if (is_error && task.steps->is_in_doubt(step.number)) keep_in_doubt(step, end);
  decision.record(task, std::move(end));
  if (task.attempt && step.began.effect != ToolEffect::kRead && step.began.is_models_call())
    note_ending(task.attempt->order, step);
  if (step.end.outcome == StepOutcome::kUnknown && step.began.effect == ToolEffect::kOnce) {
    raise_interrupt(decision, task, InterruptKind::kOutcomeUnknown, step,
                    step.end.failure ? step.end.failure->message : "");
    stop_for_interrupt(decision, task);
  }
  return true;
}

void supersede(Decision& decision, Task& task, std::vector<StepNumber> steps, SupersedeCause cause,
               std::vector<std::string> parts) {
  if (steps.empty()) return;
  decision.record(task, StepsSuperseded{std::move(steps), cause, std::move(parts), task.attempts});
  for (const std::uint32_t number : std::set(task.open_interrupts)) {
    const InterruptRaised& request = decision.run.interrupts[number - 1].request;
    if (is_gate(request.kind) && task.steps->step(request.step).superseded) {
      decision.record(task, InterruptClosed{number, Resolution::kWithdrawn});
    }
  }
}

std::vector<std::string> differing_parts(const Step& step, const StepBegan& asked) {
  const StepBegan& recorded = step.began;
  // A finished call is history, wherever the model's name for the tool leads by now.
  const bool is_same_tool =
      recorded.name == asked.name && (step.replays() || recorded.server == asked.server);
  if (recorded.kind != asked.kind || (asked.kind != StepKind::kModel && !is_same_tool)) {
    return {"tool"};
  }
  std::vector<std::string> parts;
  for (const FingerprintPart& part : asked.fingerprint) {
    if (std::ranges::find(recorded.fingerprint, part) == recorded.fingerprint.end())
      parts.push_back(part.name);
  }
  for (const FingerprintPart& part : recorded.fingerprint) {
    if (std::ranges::count(asked.fingerprint, part.name, &FingerprintPart::name) == 0)
      parts.push_back(part.name);
  }
  return parts;
}

std::optional<Duration> resend_delay(const Step& step, unsigned resends_so_far) {
  constexpr Duration kDelay = std::chrono::milliseconds(500);
  constexpr Duration kLongest = std::chrono::minutes(1);  // A longer wait is left to the task's retry.
  if (step.end.outcome != StepOutcome::kUnknown || step.began.effect != ToolEffect::kIdempotent)
    return std::nullopt;
  const Failure& failure = *step.end.failure;
  if (step.superseded || resends_so_far >= Limits::kResendsPerAttempt || !failure.retryable() ||
      failure.retry_after > kLongest)
    return std::nullopt;
  return std::max(kDelay * (resends_so_far + 1), failure.retry_after);
}

std::string idempotency_key(const Run& run, const Task& task, const Step& step) {
  const Digest digest =
      sha256({fmt::format("{}/{}/{}/{}", run.origin.nonce, run.id, task.number, step.entry())});
  return to_hex(std::span(digest).first(16));
}

}  // namespace perdure
