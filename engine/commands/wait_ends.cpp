#include "engine/commands/wait_ends.hpp"

#include <fmt/core.h>

#include "engine/calls/render_wait.hpp"
#include "engine/commands/interrupt_rules.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"

namespace perdure {
namespace {

// The request was made, and nothing says what came of it.
void time_callback_out(Decision& decision, Task& task, const Step& step, const std::string& why) {
  decision.record(task, StepFinished{.step = step.number,
                                     .outcome = StepOutcome::kUnknown,
                                     .failure = permanent({errors::kOutcomeUnknown, why})});
  raise_interrupt(decision, task, InterruptKind::kOutcomeUnknown, step, why);
  if (!task.attempt) return record_failure(decision, task, std::nullopt);
  stop_for_interrupt(decision, task);
  conclude_if_idle(decision, task);
}

void close_doubt(Decision& decision, Task& task, StepNumber step) {
  for (const std::uint32_t number : task.open_interrupts()) {
    if (decision.run.interrupts[number - 1].request.step == step)
      decision.record(task, InterruptClosed{number, Resolution::kRan, "its callback came"});
  }
}

}  // namespace

const EventWait* open_signal_wait(const Run& run, std::uint32_t number) {
  if (number < 1 || number > run.event_waits.size()) return nullptr;
  const EventWait& wait = run.event_wait(number);
  return !wait.end && wait.began.target.as<SignalWait>() != nullptr ? &wait : nullptr;
}

void deliver_signal(Decision& decision, const EventWait& wait, const ReceivedSignal& signal) {
  Task& task = decision.run.task(wait.task);
  decision.record(task, WaitEnded{wait.number, WaitEnd::kArrived, signal.id});
  decision.record(task, end_with_value(wait.began.step, signal.payload));
  if (wait.began.is_in_doubt) close_doubt(decision, task, wait.began.step);
  go_on_after_wait(decision, task, task.steps->step(wait.began.step));
}

void note_no_signal(Decision& decision, const EventWait& wait) {
  Task& task = decision.run.task(wait.task);
  if (wait.phase == WaitPhase::kInProgress) decision.record(task, WaitChanged{wait.number, WaitPhase::kIdle});
  if (wait.phase != WaitPhase::kEnding) return;
  const WaitTarget& target = wait.began.target;
  const Step& step = task.steps->step(wait.began.step);
  const std::string why = fmt::format("no {} came within {}", describe(*target.as<SignalWait>()),
                                      format_duration(*target.timeout));
  decision.record(task, WaitEnded{wait.number, WaitEnd::kTimedOut});
  if (target.is_callback) return time_callback_out(decision, task, step, "its request was made, but " + why);
  decision.record(task, end_without_value(decision.run, step, "timeout",
                                          {FailureClass::kTransient, errors::kTimeout, why}));
  go_on_after_wait(decision, task, step);
}

void expire_wait(Decision& decision, const EventWait& wait) {
  Task& task = decision.run.task(wait.task);
  if (wait.began.target.as<SleepWait>() == nullptr)
    return decision.record(task, WaitChanged{wait.number, WaitPhase::kEnding});
  decision.record(task, WaitEnded{wait.number, WaitEnd::kArrived});
  decision.record(task, end_with_value(wait.began.step,
                                       JsonObject{{"slept_until", format_timestamp(*wait.began.deadline)}}));
  go_on_after_wait(decision, task, task.steps->step(wait.began.step));
}

StepFinished end_with_value(StepNumber step, const Json& value) {
  return {.step = step, .outcome = StepOutcome::kSucceeded, .result = answer_result(to_json(value))};
}

StepFinished end_without_value(const Run& run, const Step& step, std::string_view error, Failure failure) {
  StepFinished end{.step = step.number, .outcome = StepOutcome::kFailed};
  // What a stop has caused says nothing of the wait.
  if (step.began.wait()->on_failure == OnWaitFailure::kTell && !run.stop) {
    end.outcome = StepOutcome::kErrored;
    end.result = told_error(error, failure.message);
  }
  end.failure = std::move(failure);
  return end;
}

void go_on_after_wait(Decision& decision, Task& task, const Step& step) {
  if (decision.run.stop) {
    if (!task.attempt && !has_ended(task.state()) && !task.waits_for(WaitKind::kChild))
      record_failure(decision, task,
                     step.end.failure && step.end.failure->type == errors::kOutcomeUnknown ? step.end.failure
                                                                                           : std::nullopt);
    return;
  }
  if (!step.end.failure || step.end.result) return go_on_after_answer(decision, task);
  Failure failure = *step.end.failure;
  const bool is_timeout = failure.type == errors::kTimeout || failure.type == errors::kInterruptTimeout;
  if (is_timeout && step.began.wait()->on_failure == OnWaitFailure::kSkip) {
    return decision.record(
        task, TaskEnded{.state = TaskState::kSkipped, .reason = failure.message, .usage = usage_of(task)});
  }
  if (!step.began.agent.empty())
    failure.message = fmt::format("{}: {}", call_label(step.began.name, step.began.agent), failure.message);
  fail_task(decision, task, failure);
}

}  // namespace perdure
