#include "scheduler/views/events.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/wait_text.hpp"
#include "scheduler/views/journal.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

std::string_view what_is_asked(InterruptKind kind) {
  switch (kind) {
    case InterruptKind::kApproval:
    case InterruptKind::kGuardrail: return "needs approval";
    case InterruptKind::kQuestion: return "asks a question";
    case InterruptKind::kOutcomeUnknown: break;
  }
  return "has an unknown outcome";
}

constexpr std::size_t kEventDetailBytes = 300;

std::string brief(const Failure& failure) {
  return fmt::format("{}: {}", failure.type, abbreviate(failure.message, kEventDetailBytes));
}

class EventTeller {
 public:
  using Event = std::optional<ToldEvent>;

  EventTeller(const Run& run, const Record& record) : run_(run), record_(record) {}

  Event operator()(const StateRecord& body) const {
    return std::visit([this](const auto& r) { return this->tell(r); }, body);
  }
  Event operator()(const StepRecord& body) const {
    return std::visit([this](const auto& r) { return this->tell(r); }, body);
  }
  Event operator()(const Logged& logged) const { return step_event("output", logged.step, logged.text); }

 private:
  static Event tell(const auto& /*quiet*/) { return std::nullopt; }

  Event tell(const RunCreated&) const { return run_event(RunState::kQueued, "created" + by_actor()); }
  Event tell(const RunEnded& ended) const {
    return run_event(ended.state, std::string(name_of(ended.state)));
  }
  Event tell(const RunStopped& stopped) const {
    return run_event(RunState::kRunning,
                     fmt::format("stopping: {}{}", stop_reason(stopped.cause), by_actor()));
  }
  Event tell(const TaskExpanded&) const {
    return task_event(TaskState::kRunning, "has " + count_of(task().listed.size(), "instance"));
  }
  Event tell(const RunWaiting& waiting) const {
    if (waiting.is_in_progress) return run_event(RunState::kWaiting, "waits");
    return run_event(RunState::kWaiting,
                     run_.open_event_waits == 0 ? "waits for a person" : "waits for a signal or a person");
  }
  Event tell(const KeyGranted&) const { return run_event(run_.state(), "has its concurrency key"); }
  Event tell(const SessionGranted&) const {
    return task_event(TaskState::kWaiting, "has its turn in the session");
  }
  Event tell(const TaskTold& told) const {
    return step_event("step", kNoStep,
                      fmt::format("is told{}: {}", by_actor(), abbreviate(told.text, kEventDetailBytes)));
  }
  Event tell(const RunReleased&) const { return run_event(run_.state(), "is no longer held" + by_actor()); }
  Event tell(const TaskHeld&) const {
    return task_event(TaskState::kWaiting, run_.stop ? "waits for its child runs to stop"
                                                     : "waits for an unknown outcome to be settled");
  }
  Event tell(const TaskQueued&) const { return task_event(TaskState::kQueued, "queued"); }
  Event tell(const TaskRemoved&) const {
    return task_event(TaskState::kSkipped, "skipped: " + task().reason);
  }

  Event tell(const AttemptStarted&) const {
    if (task().suspension)
      return task_event(TaskState::kRunning, fmt::format("attempt {} goes on", task().attempts));
    return task_event(TaskState::kRunning,
                      task().attempts == 1 ? "started" : fmt::format("attempt {} started", task().attempts));
  }

  Event tell(const AttemptSuspended& suspended) const {
    if (suspended.checks) {
      return task_event(suspended.next_poll ? TaskState::kUpForRetry : TaskState::kQueued,
                        describe_checks(task()));
    }
    if (suspended.waits) {
      const bool for_approval =
          task().waits_for(WaitKind::kApproval) || task().waits_for(WaitKind::kGuardrail);
      return task_event(TaskState::kWaiting,
                        for_approval ? "waits for approval" : describe_waits(run_, task()));
    }
    if (suspended.next_poll && suspended.failure->type == errors::kBudgetSpent)
      return task_event(TaskState::kUpForRetry, "waits, since " + suspended.failure->message);
    if (suspended.next_poll) {
      return task_event(
          TaskState::kUpForRetry,
          fmt::format("polls again in {} after {}", format_duration(*suspended.next_poll - record_.time),
                      brief(*suspended.failure)));
    }
    return task_event(TaskState::kQueued,
                      suspended.crashes > 0 ? "was cut off when its engine died" : "suspended");
  }

  Event tell(const RetryScheduled& retry) const {
    return task_event(TaskState::kUpForRetry,
                      fmt::format("retries in {} after {}", format_duration(retry.due - record_.time),
                                  brief(retry.failure)));
  }

  Event tell(const TaskEnded& ended) const {
    const std::string why = ended.failure ? brief(*ended.failure) : ended.reason;
    return task_event(ended.state, fmt::format("{}{}{}", name_of(ended.state), why.empty() ? "" : ": ", why));
  }

  Event tell(const TaskReopened& reopened) const {
    return task_event(TaskState::kPending,
                      fmt::format("reopened ({}){}", name_of(reopened.cause), by_actor()));
  }

  Event tell(const UndoRequested& requested) const {
    return run_event(RunState::kRunning, requested.cause == UndoCause::kFailure ? "is undone, since it failed"
                                                                                : "is undone" + by_actor());
  }

  Event tell(const UndoNoted& noted) const {
    constexpr auto kWords = names("is being undone", "stands", "is kept", "was undone", "was undone in part");
    return step_event("step", noted.entry,
                      fmt::format("step {} {} {}", noted.entry, noted.tool,
                                  kWords.at(static_cast<std::size_t>(noted.mark))));
  }

  Event tell(const InterruptRaised& raised) const {
    return step_event("interrupt", raised.step,
                      fmt::format("{} {}", request_label(raised), what_is_asked(raised.kind)));
  }

  Event tell(const ApprovalGiven& given) const {
    const Interrupt& interrupt = run_.interrupts[given.interrupt - 1];
    return step_event(
        "interrupt", interrupt.request.step,
        fmt::format("{} was {}{}, and has {} of its {} approvals", interrupt_id(run_.id, given.interrupt),
                    given.arguments ? "edited and approved" : "approved", by_actor(),
                    interrupt.approvals.size(), interrupt.request.approvals));
  }

  Event tell(const WaitChanged& changed) const {
    if (changed.reason.empty()) return std::nullopt;
    return task_event(task().state(), describe(run_.event_wait(changed.wait)));
  }

  Event tell(const WaitEnded& ended) const {
    const WaitBegan& wait = run_.event_wait(ended.wait).began;
    const auto* signal = wait.target.as<SignalWait>();
    if (signal == nullptr || ended.cause != WaitEnd::kArrived) return std::nullopt;
    return step_event("step", wait.step,
                      fmt::format("step {} took {}{}", wait.step, describe(*signal),
                                  record_.actor.empty() ? "" : " from " + record_.actor));
  }

  Event tell(const InterruptClosed& closed) const {
    return step_event("interrupt", run_.interrupts[closed.interrupt - 1].request.step,
                      fmt::format("{} closed as {}{}", interrupt_id(run_.id, closed.interrupt),
                                  name_of(closed.resolution), by_actor()));
  }

  Event tell(const StepBegan& began) const {
    const Step* step = task().steps->current(began.path, began.kind());
    if (step == nullptr || step->began.kind() != began.kind() || began.agent.empty() ||
        began.kind() == StepKind::kApproval)
      return std::nullopt;
    if (const std::optional<StandIn>& stand_in = began.stand_in) {
      if (stand_in->kind != StandInKind::kCopied)
        return tell_step(*step, std::string(name_of(stand_in->kind)));
      return tell_step(*step, fmt::format("copied from run {}, step {}", stand_in->run_id, stand_in->step));
    }
    if (!began.reused()) return tell_step(*step, "started", "step_started");
    if (const std::optional<CallOrigin>& origin = began.as<ToolStep>()->origin) {
      return tell_step(*step, fmt::format("reused the result for its key from run {}, task {}, step {}",
                                          origin->run_id, origin->task_id, origin->step));
    }
    return tell_step(*step, fmt::format("reused the result of step {}", began.continues()));
  }

  Event tell(const StepFinished& end) const {
    const Step& step = task().steps->step(end.step);
    if (const auto verdict = step.began.kind() == StepKind::kCheck ? verdict_of(step) : std::nullopt)
      return tell_step(step, fmt::format("says {}: {}", name_of(*verdict),
                                         abbreviate(evidence_of(step), kEventDetailBytes)));
    // A plain task's own events say it all, and so does the closing of an approval's interrupt.
    if (step.began.agent.empty() || step.began.kind() == StepKind::kApproval || step.began.reused() ||
        step.began.stand_in)
      return std::nullopt;
    if (end.failure) return tell_step(step, fmt::format("{}: {}", name_of(end.outcome), brief(*end.failure)));
    if (end.outcome == StepOutcome::kErrored) {
      return tell_step(step, "errored: " + abbreviate(end.result->content, kEventDetailBytes));
    }
    if (step.began.stage())
      return tell_step(step,
                       end.result ? "says " + abbreviate(end.result->content, kEventDetailBytes) : "passed");
    if (!end.answer) return tell_step(step, std::string(name_of(end.outcome)));
    std::vector<std::string_view> tools;
    for (const RequestedCall& call : end.answer->calls) tools.emplace_back(call.name);
    const std::string asked = abbreviate(fmt::format("{}", fmt::join(tools, ", ")), kEventDetailBytes);
    return tell_step(step, tools.empty() ? "answered" : "asks for " + asked);
  }

  Event tell(const StepsSuperseded& supersession) const {
    return step_event("step", supersession.steps.front(), describe(supersession));
  }

  Event tell_step(const Step& step, const std::string& what, std::string_view type = "step") const {
    return step_event(type, step.number, fmt::format("step {} {} {}", step.number, step_label(step), what));
  }

  Event event(std::string_view type, std::string message, std::string_view state, StepNumber step) const {
    return ToldEvent{.type = type,
                     .time = record_.time,
                     .task = record_.task,
                     .attempt = record_.task != kWholeRun ? task().attempts : 0,
                     .message = std::move(message),
                     .caller = record_.actor,
                     .state = state,
                     .step = step};
  }
  Event run_event(RunState state, std::string message) const {
    return event("run", std::move(message), name_of(state), kNoStep);
  }
  Event task_event(TaskState state, std::string message) const {
    return event("task", std::move(message), name_of(state), kNoStep);
  }
  Event step_event(std::string_view type, StepNumber step, std::string message) const {
    return event(type, std::move(message), {}, step);
  }

  std::string by_actor() const { return record_.actor.empty() ? "" : " by " + record_.actor; }
  const Task& task() const { return run_.task(record_.task); }

  const Run& run_;
  const Record& record_;
};

}  // namespace

std::optional<ToldEvent> tell_record(const Run& run, const Record& record, std::uint64_t sequence) {
  std::optional<ToldEvent> event = std::visit(EventTeller(run, record), record.body);
  if (event) event->sequence = sequence;
  return event;
}

JsonObject event_view(const Run& run, const ToldEvent& event) {
  return event_view(run.id, run.origin.dag,
                    event.task == kWholeRun ? std::string_view() : run.task(event.task).id, event);
}

JsonObject event_view(std::string_view run_id, std::string_view dag, std::string_view task,
                      const ToldEvent& event) {
  JsonObject view{
      {"type", event.type}, {"time", format_timestamp(event.time)}, {"run_id", run_id}, {"dag", dag}};
  if (event.task != kWholeRun) {
    view["task"] = task;
    view["attempt"] = event.attempt;
  }
  view["message"] = event.message;
  if (event.state.empty()) {
    view["step"] = event.step;
  } else {
    view["state"] = event.state;
  }
  view["sequence"] = event.sequence;
  if (!event.caller.empty()) view["caller"] = event.caller;
  return view;
}

std::optional<JsonObject> event_view(const Run& run, const Record& record, std::uint64_t sequence) {
  const std::optional<ToldEvent> event = tell_record(run, record, sequence);
  return event ? std::optional(event_view(run, *event)) : std::nullopt;
}

}  // namespace perdure
