#include "engine/commands/child_runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/commands/interrupt_rules.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/wait_ends.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/waits.hpp"
#include "engine/state/wait_text.hpp"

namespace perdure {
namespace {

using ReportKind = ChildReport::Kind;

std::string params_digest(const Json& params) {
  return to_hex(sha256({canonical_json(params)})).substr(0, 32);
}

bool has_own_failure(const Task& task) {
  return !task.is_group() && !task.is_undo() && task.failure && has_ended(task.state());
}

// Also by an unknown outcome in a child of its own.
bool has_failed_in_doubt(const Task& task) {
  // A model that was told of a fork's stop would go on as if the child had failed.
  if (task.has_failed() && task.failure && task.failure->type == errors::kForkStopped) return true;
  return task.has_failed() && !task.is_undo() &&
         (task.abandoned_callback || (task.failure && task.failure->type == errors::kOutcomeUnknown));
}

// A retry takes every failed task, so one that may have acted rules it out. So does a person's cancel.
bool may_retry_by_itself(const Run& child) {
  if (child.output_failure || (child.stop_cause() == StopCause::kCancelled && !child.parent_has_left))
    return false;
  if (child.undo && (child.undo->request.cause == UndoCause::kRequest || child.undo_task->has_failed()))
    return false;
  return std::ranges::none_of(
      child.tasks, [](const Task& task) { return has_own_failure(task) && !task.failure->retryable(); });
}

Failure failure_of_child(const Run& child) {
  const auto is_for_people = [](const Task& task) {
    return task.awaits_answer() || has_failed_in_doubt(task);
  };
  const Task* cause = nullptr;
  for (const Task& task : child.tasks) {
    if (!has_own_failure(task) || !task.has_failed()) continue;
    if (cause == nullptr || (is_for_people(task) && !is_for_people(*cause))) cause = &task;
  }
  Failure failure{may_retry_by_itself(child) ? FailureClass::kTransient : FailureClass::kPermanent,
                  errors::kChildRun};
  std::string what = child.stop_cause() == StopCause::kTimedOut ? "timed out"
                     : child.stop_cause()                       ? "was cancelled"
                     : child.has_missed_wait                    ? "was not taken up again"
                                                                : "failed";
  if (child.output_failure) what += ": " + child.output_failure->message;
  if (cause != nullptr) {
    what += fmt::format("{} in task {} with {}: {}", child.stop_cause() ? ", and ended" : "", cause->id,
                        cause->failure->type, abbreviate(cause->failure->message, 2000));
    // Whoever scripts against these must see them at the top too.
    if (is_for_people(*cause)) failure = {cause->failure->cause, cause->failure->type};
  }
  failure.message = fmt::format("run {} {}", child.id, what);
  return failure;
}

bool is_undone_for_parent(const Run& child) {
  return child.origin.parent->joined.undoes && !child.has_missed_wait && child.undo && child.undo->has_begun;
}

void report_undo(const Run& child, ChildReport& report) {
  const RunUndo& undo = *child.undo;
  const std::size_t partly = undo.count(EffectMark::kPartlyUndone);
  report.output = JsonObject{{"undone", undo.count(EffectMark::kUndone) + partly},
                             {"kept", undo.count(EffectMark::kKept) + partly}};
  const Task& task = *child.undo_task;
  report.failure =
      permanent({errors::kChildRun, fmt::format("the undo of run {} stopped: {}", child.id,
                                                task.failure ? task.failure->message : task.reason)});
}

bool has_child_ended(ReportKind kind) { return kind >= ReportKind::kSucceeded; }

WaitPhase phase_for(ReportKind kind) {
  if (kind == ReportKind::kInProgress) return WaitPhase::kInProgress;
  return kind == ReportKind::kIdle ? WaitPhase::kIdle : WaitPhase::kStopped;
}

bool moves_wait(const EventWait& wait, const ChildReport& report) {
  if (wait.end || wait.number != report.wait) return false;
  if (has_child_ended(report.kind)) return true;
  return wait.phase != WaitPhase::kEnding &&
         (wait.phase != phase_for(report.kind) || wait.reason != report.reason);
}

bool confirms_stop(const EventWait& wait, const ChildReport& report) {
  return is_child_still_to_stop(wait) && wait.number == report.wait && has_child_ended(report.kind);
}

void end_child_wait(Decision& decision, Task& task, const EventWait& wait, const ChildReport& report) {
  const Step& step = task.steps->step(wait.began.step);
  const bool is_late =
      wait.phase == WaitPhase::kEnding && !decision.run.stop && report.kind != ReportKind::kSucceeded;
  const WaitEnd cause = is_late ? WaitEnd::kTimedOut : WaitEnd::kArrived;
  decision.record(task,
                  WaitEnded{wait.number, report.kind == ReportKind::kRefused ? WaitEnd::kWithdrawn : cause});
  Failure failure = report.failure;
  if (is_late && report.kind != ReportKind::kInDoubt) {
    failure = {FailureClass::kTransient, errors::kTimeout,
               fmt::format("run {} did not end within {}, and was cancelled", report.child,
                           format_duration(*wait.began.target.timeout))};
  }
  StepFinished end =
      report.kind == ReportKind::kSucceeded
          ? end_with_value(step.number, report.output)
          : end_without_value(decision.run, step, is_late ? "timeout" : "tool_failed", std::move(failure));
  if (end.failure && report.kind != ReportKind::kNotStarted) end.own_failure = OwnFailure::kErrored;
  if (report.kind == ReportKind::kInDoubt) {  // That is for a person to hear, and not for a model.
    end.outcome = StepOutcome::kFailed;
    end.result.reset();
  }
  decision.record(task, std::move(end));
  go_on_after_wait(decision, task, step);
}

// A child's task is live by its own name, `TASK/CHILDS_TASK`: a namesake of the parent's may act.
ForkOrigin fork_for_child(const ForkOrigin& fork, const Task& task, const EventWait& wait) {
  ForkOrigin child{.sources = wait.began.forks,
                   .from_step = fork.task.empty() ? fork.from_step : kNoStep,
                   .pretend = fork.pretend};
  const std::string prefix = task.def->id + "/";
  for (const std::string& name : fork.live) {
    if (name.starts_with(prefix)) child.live.push_back(name.substr(prefix.size()));
  }
  return child;
}

}  // namespace

std::optional<ChildRequest> request_for_child(const Run& parent, const std::string& child_id) {
  const auto known = parent.children.find(child_id);
  if (known == parent.children.end()) return std::nullopt;
  const EventWait& wait = parent.event_wait(known->second.wait);
  const Task& task = parent.task(known->second.task);
  ChildRequest request{.child = *wait.began.target.as<ChildWait>(),
                       .link = {parent.id, task.id, {}, {wait.number, task.reruns, task.renewals}},
                       .nonce = to_hex(sha256({parent.origin.nonce, child_id})).substr(0, 16),
                       .date = parent.origin.date,
                       .scheduled_at = parent.origin.scheduled_at,
                       .parent_file = task.dag().source.path};
  if (const std::optional<ForkOrigin>& fork = parent.origin.fork)
    request.fork = fork_for_child(*fork, task, wait);
  ParentJoined& joined = request.link.joined;
  joined.undoes = !request.child.undoes.empty();
  joined.run_deadline = running_deadline_of(parent);
  joined.wait_deadline = wait.began.deadline;
  if (const std::optional<ParentLink>& above = parent.origin.parent) {
    request.link.ancestors = above->ancestors;
    joined.wait_deadline = earliest(joined.wait_deadline, above->joined.wait_deadline);
  }
  request.link.ancestors.push_back(
      {parent.origin.dag, params_digest(parent.definitions.back().params), parent.origin.concurrency_key});
  if (wait.end ? wait.end == WaitEnd::kWithdrawn : wait.phase == WaitPhase::kEnding) {
    request.wish = ChildRequest::Wish::kStop;
    request.has_time_for_checks = has_time_for_checks(parent);
  } else if (!wait.end && !parent.held) {
    request.wish = ChildRequest::Wish::kRun;
  }
  return request;
}

ChildReport::Kind report_kind_of(const Run& child) {
  if (!child.ending)
    return child.is_in_progress() && !child.held ? ReportKind::kInProgress : ReportKind::kIdle;
  // What it did for an earlier wait, such as an undo, is no success of this one.
  if (child.has_missed_wait && *child.ending == RunState::kSuccess) return ReportKind::kFailed;
  if (is_undone_for_parent(child))
    return child.undo_task->state() == TaskState::kSuccess ? ReportKind::kSucceeded : ReportKind::kFailed;
  if (*child.ending == RunState::kSuccess) return ReportKind::kSucceeded;
  if (child.open_interrupts + child.open_event_waits == 0)
    return std::ranges::any_of(child.tasks, has_failed_in_doubt) ? ReportKind::kInDoubt : ReportKind::kFailed;
  return child.stop || child.undo ? ReportKind::kInDoubt : ReportKind::kStopped;
}

ChildReport report_of(const Run& child) {
  ChildReport report{child.id, child.origin.parent->joined.wait, report_kind_of(child)};
  report.usage = usage_with_children(child);
  if (child.ending && is_undone_for_parent(child)) {
    report_undo(child, report);
  } else if (report.kind == ReportKind::kSucceeded) {
    report.output = output_of(child);
  } else if (child.ending) {
    report.failure = failure_of_child(child);
  }
  if (report.kind == ReportKind::kIdle || report.kind == ReportKind::kStopped)
    report.reason = child.held && !child.ending ? "a restore holds the run" : describe_waits(child);
  return report;
}

ChildReport report_of_nothing_to_undo(const ChildRequest& request) {
  return {.child = request.child.undoes,
          .wait = request.link.joined.wait,
          .kind = ReportKind::kSucceeded,
          .output = JsonObject{{"undone", 0}, {"kept", 0}}};
}

Result<ChildAction> action_for(const Run& child, const ChildRequest& request) {
  const std::optional<ParentLink>& parent = child.origin.parent;
  if (!parent || parent->run_id != request.link.run_id)
    return Error{errors::kChildRun,
                 fmt::format("the id {} is taken by a run that this one did not start", child.id)};
  const ParentJoined& asked = request.link.joined;
  const bool is_known = parent->joined.wait >= asked.wait;
  if (request.wish == ChildRequest::Wish::kStop)
    return is_known && child.parent_has_left ? ChildAction::kNone : ChildAction::kStop;
  // One that is stopping is compared again when it has ended.
  if (request.wish == ChildRequest::Wish::kNone || is_known || (child.stop && !child.ending))
    return ChildAction::kNone;
  if (asked.undoes) return ChildAction::kUndo;
  if (child.origin.dag != request.child.dag ||
      canonical_json(child.origin.given_params) != canonical_json(request.child.params)) {
    return Error{
        errors::kChildRun,
        fmt::format("this call has started run {} already, with another DAG or other params. Undo the "
                    "change, or clear with --repeat-effects to start a second run",
                    child.id)};
  }
  if (asked.generation > parent->joined.generation) return ChildAction::kClear;
  const bool has_failed =
      child.ending && *child.ending != RunState::kSuccess && (!child.output_failure || child.undo);
  const bool may_retry = asked.renewals > parent->joined.renewals || may_retry_by_itself(child);
  return has_failed && may_retry ? ChildAction::kRetry : ChildAction::kJoin;
}

Result<void> check_ancestors(const ParentLink& link, const std::string& dag, const JsonObject& params) {
  std::string chain;
  for (const Ancestor& above : link.ancestors) chain += above.dag + " -> ";
  const auto is_same = [&, digest = params_digest(params)](const Ancestor& above) {
    return above.dag == dag && above.params == digest;
  };
  if (std::ranges::any_of(link.ancestors, is_same)) {
    return Error{
        errors::kLimitExceeded,
        fmt::format(
            "a run of {} with the same params is waiting for this one, so the cycle would never end: {}{}",
            dag, chain, dag)};
  }
  if (link.ancestors.size() <= Limits::kChildDepth) return {};
  return Error{errors::kLimitExceeded,
               fmt::format("child runs nest at most {} deep: {}{}", Limits::kChildDepth, chain, dag)};
}

void leave_parent(Decision& decision, const ParentLeft& left) {
  decision.record(left);
  if (report_kind_of(decision.run) == ReportKind::kStopped) {
    stop_all_tasks(decision, StopCause::kCancelled);
  } else {
    stop_run(decision, StopCause::kCancelled);
  }
}

bool is_news(const Run& parent, const ChildReport& report) {
  const auto known = parent.children.find(report.child);
  if (known == parent.children.end()) return false;
  const EventWait& wait = parent.event_wait(known->second.wait);
  return (report.usage && *report.usage != known->second.usage) || moves_wait(wait, report) ||
         confirms_stop(wait, report);
}

void take_report(Decision& decision, const ChildReport& report) {
  const ChildLink& link = decision.run.children.at(report.child);
  const EventWait& wait = decision.run.event_wait(link.wait);
  Task& task = decision.run.task(wait.task);
  if (report.usage && *report.usage != link.usage)
    decision.record(task, ChildUsage{report.child, *report.usage});
  if (confirms_stop(wait, report))
    return decision.record(task, WaitChanged{wait.number, WaitPhase::kStopped});
  if (!moves_wait(wait, report)) return;
  if (has_child_ended(report.kind)) return end_child_wait(decision, task, wait, report);
  decision.record(task, WaitChanged{wait.number, phase_for(report.kind), report.reason});
  if (report.kind != ReportKind::kStopped) {
    if (has_ended(task.state())) go_on_after_answer(decision, task);
  } else if (!task.waits_for_people() && !has_ended(task.state())) {
    Failure failure = report.failure;
    if (failure.retryable()) failure.cause = FailureClass::kPermanent;
    fail_task(decision, task, failure);
  }
}

}  // namespace perdure
