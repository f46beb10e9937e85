#include "engine/replay/stopping.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/waits.hpp"

namespace perdure {
namespace {

std::vector<const Interrupt*> interrupts_of_kinds(const Run& run, const Task& task,
                                                  bool (*counts)(InterruptKind)) {
  std::vector<const Interrupt*> open;
  for (const std::uint32_t number : task.open_interrupts()) {
    if (counts(run.interrupts[number - 1].request.kind)) open.push_back(&run.interrupts[number - 1]);
  }
  return open;
}

std::vector<const Interrupt*> open_approvals(const Run& run, const Task& task) {
  return interrupts_of_kinds(run, task, asks_for_approval);
}

std::vector<const Interrupt*> unknown_outcomes(const Run& run, const Task& task) {
  return interrupts_of_kinds(run, task,
                             [](InterruptKind kind) { return kind == InterruptKind::kOutcomeUnknown; });
}

Failure unknown_outcome_failure(const Run& run, const std::vector<const Interrupt*>& open) {
  constexpr std::size_t kCallsNamed = 5;
  std::string message;
  for (const Interrupt* interrupt : std::span(open).first(std::min(open.size(), kCallsNamed))) {
    const InterruptRaised& call = interrupt->request;
    message += fmt::format(
        "{} may or may not have run in step {} ({}). Find out, then run `perdure resolve {} --ran` or "
        "`--not-ran`. ",
        call_label(call.tool, call.agent), call.step, call.reason, interrupt_id(run.id, interrupt->number));
  }
  if (open.size() > kCallsNamed)
    message += fmt::format("`perdure inbox` lists {} more. ", open.size() - kCallsNamed);
  return {FailureClass::kPermanent, errors::kOutcomeUnknown, message + "Until then nothing is sent again."};
}

Failure abandoned_callback_failure(const Run& run, const Task& task) {
  const WaitBegan& wait = run.event_wait(*task.abandoned_callback).began;
  return permanent(
      {errors::kOutcomeUnknown, fmt::format("the request of step {} was made, and the run stopped before {} "
                                            "came. `perdure retry {}` waits for it again, and sends nothing",
                                            wait.step, describe(*wait.target.as<SignalWait>()), run.id)});
}

Failure deferral_failure(const Run& run, const Task& task, const std::vector<const Interrupt*>& open) {
  std::vector<std::string> calls;
  std::set<std::string> repeats;
  bool file_asks = false;
  bool has_call = false;
  for (const Interrupt* interrupt : open) {
    const InterruptRaised& call = interrupt->request;
    calls.push_back(fmt::format("{} needs approval: {}.", request_label(call), call.reason));
    has_call |= !call.stage;
    const std::optional<EarlierCall>& earlier = call.earlier_call;
    if (earlier && (earlier->run_id.empty() || (earlier->run_id == run.id && earlier->task_id == task.id)))
      repeats.insert(fmt::format("{}:{}", earlier->tool, earlier->step));
    file_asks |= !earlier && task.predecessor == nullptr && !call.agent.empty();
  }
  const std::string_view not_run = open.size() == 1 ? "the call did not run" : "the calls did not run";
  std::string message = fmt::format("{} Nobody is set up to answer, so {}. The journal is kept.",
                                    fmt::join(calls, " "), has_call ? not_run : "the task stopped");
  message += fmt::format(" To go on, answer with `perdure approve {0}` or `perdure reject {0}`",
                         interrupt_id(run.id, open.front()->number));
  message +=
      file_asks
          ? fmt::format(
                ", or change the file (`on_interrupt: wait`, or no `{}`) and run `perdure clear {} {}`.",
                has_call ? "approval" : "require_approval", run.id, shell_word(task.id))
          : ".";
  if (!repeats.empty()) {
    message += fmt::format(" To act a second time, run `perdure retry {} {} --repeat-effects={}`.", run.id,
                           shell_word(task.id), shell_word(fmt::format("{}", fmt::join(repeats, ","))));
  }
  return {FailureClass::kDeferral, errors::kDeferral, message};
}

// Up to a fifth is added, so that tasks that failed together do not come back together.
Duration retry_delay(const Run& run, const Task& task) {
  const RetryPolicy& policy = task.def->retry;
  if (policy.delay == Duration::zero()) return policy.delay;
  const Digest noise = sha256({fmt::format("{}/{}/{}", run.origin.nonce, task.number, task.attempts)});
  const double delay = static_cast<double>(policy.delay.count()) *
                       std::pow(policy.backoff, task.retries_used) * (1 + (0.2 * noise[0] / 256));
  return Duration(std::llround(std::min(delay, static_cast<double>(policy.max_delay.count()))));
}

// Returns false if the task does not poll, or has no time left to.
bool wait_for_next_poll(Decision& decision, Task& task, const Failure& failure) {
  if (!task.def->poll || !task.is_working()) return false;
  const Duration used = time_used(task, decision.now, decision.steady_now);
  const Duration left = task.def->timeout ? *task.def->timeout - used : Duration::max();
  if (left <= Duration::zero()) return false;
  const Duration wait = std::min(std::max(*task.def->poll, failure.retry_after), left);
  decision.record(
      task, AttemptSuspended{.time_used = used + wait, .next_poll = decision.now + wait, .failure = failure});
  return true;
}

// It uses up no retry, and the time does not count toward the task's `timeout`.
bool wait_for_budget(Decision& decision, Task& task, const Failure& failure) {
  if (failure.type != errors::kBudgetSpent || failure.retry_after == Duration::zero() || !task.is_working())
    return false;
  decision.record(task, AttemptSuspended{.time_used = time_used(task, decision.now, decision.steady_now),
                                         .usage = usage_of(task),
                                         .next_poll = decision.now + failure.retry_after,
                                         .failure = failure});
  return true;
}

// A server that is still at work on a call is gone before anyone is asked whether that call ran.
void close_sessions(Decision& decision, Task& task) {
  task.attempt->calls.emplace(kNoStep, StepKind::kDiscovery);
  decision.effects.push_back(
      {task.number, kNoStep,
       ToolCall{
           .dag = task.definition->dag, .run_id = decision.run.id, .task_id = task.id, .mcp = McpRequest()}});
}

}  // namespace

std::string stop_reason(StopCause cause) {
  return cause == StopCause::kCancelled ? "the run was cancelled" : "the run timed out";
}

void stop_attempt(Decision& decision, Task& task, AttemptStop cause, bool at_once) {
  if (!task.attempt) return;
  task.attempt->stop(cause);
  if (std::exchange(task.attempt->phase, AttemptPhase::kEndingCalls) == AttemptPhase::kEndingCalls &&
      !at_once)
    return;
  for (const auto& call : task.attempt->calls)
    decision.effects.push_back({task.number, call.first, StopCall{at_once}});
}

void stop_for_interrupt(Decision& decision, Task& task) {
  if (task.attempt && (task.waits_for_people() || !is_stopped_by_interrupt(task))) {
    task.attempt->stop(AttemptStop::kInterrupt);
  } else {
    stop_attempt(decision, task, AttemptStop::kInterrupt);
  }
}

bool is_stopped_by_interrupt(const Task& task) {
  if (task.waits_for(WaitKind::kOutcomeUnknown)) return true;
  return !task.waits_for_people() &&
         (task.waits_for(WaitKind::kApproval) || task.waits_for(WaitKind::kGuardrail));
}

void fail_attempt(Decision& decision, Task& task, Failure failure) {
  fail_after_calls(task, std::move(failure));
  stop_attempt(decision, task, AttemptStop::kFailure);
}

void fail_after_calls(Task& task, Failure failure) {
  std::optional<Failure>& first = task.attempt->failure;
  if (!first || (first->retryable() && !failure.retryable())) first = std::move(failure);
  task.attempt->stop(AttemptStop::kFailure);
}

std::optional<Failure> failure_in_sight(const Run& run, const Task& task) {
  if (task.waits_for_people() || !is_stopped_by_interrupt(task)) return task.attempt->failure;
  const auto unknown = unknown_outcomes(run, task);
  return unknown.empty() ? deferral_failure(run, task, open_approvals(run, task))
                         : unknown_outcome_failure(run, unknown);
}

void close_approvals(Decision& decision, Task& task) {
  for (const Interrupt* approval : open_approvals(decision.run, task))
    decision.record(task, InterruptClosed{approval->number, Resolution::kWithdrawn});
}

void conclude_if_idle(Decision& decision, Task& task) {
  if (!task.attempt->calls.empty() || task.attempt->key_wait == KeyWait::kLookup) return;
  if (task.attempt->key_wait == KeyWait::kOtherCall && !task.attempt->is_stopping()) return;
  if (!std::exchange(task.attempt->mcp_servers, {}).empty()) {
    close_sessions(decision, task);
    return;
  }
  const std::unique_ptr<Attempt> attempt = std::move(task.attempt);
  if (attempt->replayed != Usage()) decision.record(task, StepsReplayed{attempt->replayed});
  if (stay_for_checks(decision, task, time_used(task, decision.now, decision.steady_now),
                      attempt->next_check))
    return;
  await_callbacks_in_doubt(decision, task);
  // The timeout is why its calls were cut off. A result that beat the kill still counts.
  if (attempt->stop_cause == AttemptStop::kTimeout && !attempt->output &&
      (!attempt->failure || attempt->failure->retryable())) {
    attempt->failure = Failure{FailureClass::kTransient, errors::kTimeout, timeout_message(task)};
  }
  // One that is queued for its session has yet to make the calls that people have approved.
  const bool is_interrupted = is_stopped_by_interrupt(task) && (!task.waits_for(WaitKind::kSession) ||
                                                                task.waits_for(WaitKind::kOutcomeUnknown));
  if (is_interrupted || attempt->failure || (decision.run.stop && !attempt->output)) {
    record_failure(decision, task, std::move(attempt->failure));
  } else if (attempt->skip_reason) {
    decision.record(
        task,
        TaskEnded{.state = TaskState::kSkipped, .reason = *attempt->skip_reason, .usage = usage_of(task)});
  } else if (attempt->output) {
    withdraw_waits(decision, task);
    decision.record(task, TaskEnded{.state = TaskState::kSuccess,
                                    .output = std::make_shared<const Json>(*std::move(attempt->output)),
                                    .usage = usage_of(task)});
  } else {
    // One that was stopped may have more to do than to wait, and finds that out when it goes on.
    PERDURE_CHECK(attempt->is_stopping() || !task.waits.empty() || task.is_undo());
    decision.record(task, AttemptSuspended{.time_used = time_used(task, decision.now, decision.steady_now),
                                           .usage = usage_of(task),
                                           .waits = !attempt->is_stopping()});
  }
}

void record_failure(Decision& decision, Task& task, std::optional<Failure> failure) {
  const Run& run = decision.run;
  if (stay_for_checks(decision, task, Duration::zero())) return;
  // A rejection replays, so no other answer could let the task succeed.
  if (failure && failure->type == errors::kRejected) close_approvals(decision, task);
  const auto unknown = unknown_outcomes(run, task);
  const auto approvals = open_approvals(run, task);
  if (!run.stop && !unknown.empty() && task.waits_for_people() && !has_ended(task.state()) &&
      std::ranges::none_of(unknown, &Interrupt::expired)) {
    decision.record(task, TaskHeld{usage_of(task)});
    return;
  }
  if (!approvals.empty() && !task.waits_for_people()) failure = deferral_failure(run, task, approvals);
  if (!unknown.empty()) failure = unknown_outcome_failure(run, unknown);
  if (run.stop) {
    if (withdraw_waits_for_stop(decision, task)) return decision.record(task, TaskHeld{usage_of(task)});
    // One that rules a retry out must stay, since a parent may retry a run that it has cancelled.
    if (failure && failure->type == errors::kWorkerLost && failure->retryable()) failure.reset();
    if (task.abandoned_callback && unknown.empty()) failure = abandoned_callback_failure(run, task);
    decision.record(task, TaskEnded{.state = TaskState::kCancelled,
                                    .failure = std::move(failure),
                                    .reason = stop_reason(*run.stop),
                                    .usage = usage_of(task)});
    return;
  }
  PERDURE_CHECK(failure.has_value());
  if (wait_for_budget(decision, task, *failure)) return;
  if (failure->retryable() && wait_for_next_poll(decision, task, *failure)) return;
  if (failure->retryable() && task.retries_used < task.def->retry.retries) {
    const Timestamp due = decision.now + std::max(retry_delay(run, task), failure->retry_after);
    decision.record(task, RetryScheduled{*std::move(failure), due, usage_of(task)});
  } else {
    withdraw_waits_for_failure(decision, task);
    decision.record(
        task, TaskEnded{.state = TaskState::kFailed, .failure = std::move(failure), .usage = usage_of(task)});
  }
}

std::string timeout_message(const Task& task) {
  return fmt::format("timed out after {}, the task's `timeout`", format_duration(*task.def->timeout));
}

Duration time_used(const Task& task, Timestamp now, SteadyTime steady_now) {
  const Duration before = task.suspension ? task.suspension->time_used : Duration::zero();
  if (task.is_checking()) return before;
  if (task.steady_since) return before + (steady_now - *task.steady_since);
  return before + std::max(Duration::zero(), now - task.running_since);
}

}  // namespace perdure
