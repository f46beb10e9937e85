#include "engine/replay/waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/replay/approval.hpp"
#include "engine/replay/protocol.hpp"
#include "engine/replay/recording.hpp"
#include "engine/replay/supersede.hpp"

namespace perdure {
namespace {

// A signal that came before then answers an earlier request.
Timestamp requested_at(const StepLog& log, const Step& callback) {
  return log.step(log.ledger().find(callback.entry())->live_send).began_at;
}

void withdraw_waits_unless(Decision& decision, Task& task, bool (*stays)(const EventWait&)) {
  for (const std::uint32_t number : task.open_interrupts()) {
    if (decision.run.interrupts[number - 1].request.kind == InterruptKind::kQuestion)
      decision.record(task, InterruptClosed{number, Resolution::kWithdrawn});
  }
  for (const std::uint32_t number : task.open_event_waits()) {
    const EventWait& wait = decision.run.event_wait(number);
    if (stays(wait)) continue;
    // An answer may have set that child going since.
    if (wait.phase == WaitPhase::kStopped) decision.record(task, WaitChanged{number, WaitPhase::kEnding});
    decision.record(task, WaitEnded{number, WaitEnd::kWithdrawn});
  }
}

}  // namespace

std::string child_id_of(const Run& run, const Task& task, const Step& first) {
  const ChildWait& child = *first.began.wait()->as<ChildWait>();
  if (!child.undoes.empty()) return child.undoes;
  return fmt::format("{}-{}", child.dag.substr(0, Limits::kNameBytes / 2),
                     idempotency_key(run, task, first).substr(0, 20));
}

const EventWait* event_wait_of(const Run& run, const Task& task, StepNumber step) {
  for (const std::uint32_t number : task.open_event_waits()) {
    if (run.event_wait(number).began.step == step) return &run.event_wait(number);
  }
  return nullptr;
}

bool is_waiting(const Run& run, const Task& task, const Step& step) {
  return step.end.outcome == StepOutcome::kWaiting &&
         (event_wait_of(run, task, step.number) != nullptr || has_open_interrupt(run, task, step));
}

bool begins_with_wait(const StepLog& log, const Step& step) {
  const WaitTarget* wait = step.began.wait();
  return wait != nullptr && (!wait->is_callback || log.ledger().find(step.entry())->awaits_event);
}

void begin_wait(Decision& decision, Task& task, const Step& step) {
  const WaitTarget& target = *step.began.wait();
  const Step& first = task.steps->step(step.entry());
  decision.record(task, StepFinished{.step = step.number, .outcome = StepOutcome::kWaiting});
  if (const auto* question = target.as<QuestionWait>())
    return raise_interrupt(decision, task, InterruptKind::kQuestion, step, question->text);
  WaitBegan began{step.number, target};
  if (target.timeout) began.deadline = decision.now + *target.timeout;
  if (const auto* sleep = target.as<SleepWait>())
    began.deadline = sleep->until.value_or(first.began_at + sleep->length);
  if (target.is_callback) began.since = requested_at(*task.steps, step);
  if (target.as<ChildWait>() != nullptr) began.child = child_id_of(decision.run, task, first);
  if (decision.run.origin.fork) began.forks = task.attempt->recording->children_like(step.began);
  decision.record(task, std::move(began));
}

void await_callbacks_in_doubt(Decision& decision, Task& task) {
  for (const std::uint32_t number : task.open_interrupts()) {
    const Step& step = task.steps->step(decision.run.interrupts[number - 1].request.step);
    // One that has had its wait is in doubt because of the timeout, which is final.
    if (step.began.wait() == nullptr || step.end.outcome != StepOutcome::kUnknown ||
        step.end.failure->type == errors::kOutcomeUnknown ||
        event_wait_of(decision.run, task, step.number) != nullptr)
      continue;
    decision.record(task, WaitBegan{.step = step.number,
                                    .target = *step.began.wait(),
                                    .since = requested_at(*task.steps, step),
                                    .is_in_doubt = true});
  }
}

void withdraw_waits(Decision& decision, Task& task) {
  withdraw_waits_unless(decision, task, [](const EventWait& wait) { return wait.began.is_in_doubt; });
}

void withdraw_waits_for_failure(Decision& decision, Task& task) {
  withdraw_waits_unless(decision, task, [](const EventWait& wait) {
    return wait.began.is_in_doubt || wait.phase == WaitPhase::kStopped;
  });
}

bool withdraw_waits_for_stop(Decision& decision, Task& task) {
  if (has_ended(task.state())) {
    withdraw_waits_unless(decision, task, [](const EventWait& /*wait*/) { return false; });
    return false;
  }
  withdraw_waits_unless(decision, task, [](const EventWait& wait) { return !wait.began.child.empty(); });
  for (const std::uint32_t number : task.open_event_waits()) {
    if (decision.run.event_wait(number).phase != WaitPhase::kEnding)
      decision.record(task, WaitChanged{number, WaitPhase::kEnding});
  }
  return task.waits_for(WaitKind::kChild);
}

bool is_child_still_to_stop(const EventWait& wait) {
  return wait.end == WaitEnd::kWithdrawn && wait.phase != WaitPhase::kStopped;
}

bool has_child_still_to_stop(const Run& run) {
  return std::ranges::any_of(run.children, [&](const auto& child) {
    return is_child_still_to_stop(run.event_wait(child.second.wait));
  });
}

void withdraw_last_failed_wait(Decision& decision, Task& task) {
  for (const Step& step : std::views::reverse(task.steps->steps())) {
    if (!step.began.external || step.superseded) continue;
    // The wait's error may have passed through a read that it is inside of.
    if (step.began.kind() == StepKind::kTool && !step.began.acts() && !step.replays()) continue;
    if (step.began.wait() != nullptr && step.end.outcome == StepOutcome::kErrored && step.end.failure &&
        step.end.failure->type != errors::kRejected)
      supersede(decision, task, {step.number}, SupersedeCause::kCleared);
    return;
  }
}

}  // namespace perdure
