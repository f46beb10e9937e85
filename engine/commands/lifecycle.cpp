#include "engine/commands/lifecycle.hpp"

#include <fmt/core.h>

#include "engine/replay/stopping.hpp"

#include "engine/base/text.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/protocol.hpp"
#include "engine/replay/recording.hpp"
#include "engine/replay/waits.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

Failure worker_lost(std::string message) {
  return {FailureClass::kTransient, errors::kWorkerLost, std::move(message)};
}

std::optional<Timestamp> own_deadline_of(const Run& run) {
  const std::optional<Duration>& timeout = run.definitions.back().dag->timeout;
  if (!timeout || !run.running_since) return std::nullopt;
  return *run.running_since + *timeout - run.time_used;
}

}  // namespace

void create_run(Decision& decision, RunCreated origin, DefinitionAdopted definition) {
  decision.record(std::move(origin));
  definition.strict = true;
  decision.record(std::move(definition));
}

void start_task(Decision& decision, Task& task) {
  PERDURE_CHECK(task.state() == TaskState::kQueued && task.steps != nullptr);
  decision.record(task, AttemptStarted{task.id});
  task.steady_since = decision.steady_now;
  task.attempt = std::make_unique<Attempt>();
  task.attempt->recording = std::move(task.recording);
  task.attempt->session = std::move(task.session_history);
  PERDURE_CHECK(task.attempt->recording || !decision.run.origin.fork);
  task.attempt->worker = task.waits_for(WaitKind::kCheck)
                             ? make_check_worker()
                             : std::visit([](const auto& work) { return make_worker(work); }, task.def->work);
  task.attempt->worker->start(decision, task);
  conclude_if_idle(decision, task);
}

void on_reply(Decision& decision, Task& task, StepNumber step, std::variant<ModelReply, ToolReply> reply) {
  if (!task.attempt || task.attempt->calls.erase(step) == 0) return;
  if (const auto* result = std::get_if<ToolReply>(&reply)) {
    for (const auto& [file, bytes] : result->files) {
      if (!decision.run.files.contains(file.sha256))
        decision.record(task, FileStored{file.sha256, file.size, bytes});
    }
  }
  if (step != kNoStep) task.attempt->worker->on_reply(decision, task, step, std::move(reply));
  conclude_if_idle(decision, task);
}

void on_request(Decision& decision, Task& task, ExternalRequest& request) {
  PERDURE_CHECK(task.attempt != nullptr);
  task.attempt->worker->on_request(decision, task, request);
}

void wake_task(Decision& decision, Task& task) {
  if (!task.attempt) return;
  task.attempt->key_wait = KeyWait::kNone;
  task.attempt->worker->on_woken(decision, task);
  conclude_if_idle(decision, task);
}

std::optional<Duration> time_until_timer(const Task& task, Timestamp now, SteadyTime steady_now) {
  if (task.state() == TaskState::kUpForRetry) return *task.timer().deadline - now;
  if (!task.attempt || task.attempt->stop_cause == AttemptStop::kTimeout || !task.def->timeout ||
      task.is_checking())
    return std::nullopt;
  if (task.attempt->calls.size() == 1 && task.attempt->calls.contains(kNoStep))
    return std::nullopt;  // Its work is over.
  return *task.def->timeout - time_used(task, now, steady_now);
}

void on_timer(Decision& decision, Task& task) {
  if (!time_until_timer(task, decision.now, decision.steady_now)) return;
  if (task.attempt) {
    stop_attempt(decision, task, AttemptStop::kTimeout, true);
    conclude_if_idle(decision, task);
  } else if (task.suspension && !task.is_checking() && task.def->timeout &&
             task.suspension->time_used >= *task.def->timeout) {
    record_failure(
        decision, task,
        Failure{FailureClass::kTransient, errors::kTimeout,
                fmt::format("{}; its last try: {}", timeout_message(task), task.failure->message)});
  } else {
    decision.record(task, TaskQueued{});
  }
}

void suspend_task(Decision& decision, Task& task, bool at_once) {
  if (!task.attempt) return;
  stop_attempt(decision, task, AttemptStop::kSuspension, at_once);
  conclude_if_idle(decision, task);
}

void stop_run(Decision& decision, StopCause cause) {
  if (decision.run.stop || decision.run.ending) return;
  stop_all_tasks(decision, cause);
}

void stop_all_tasks(Decision& decision, StopCause cause) {
  decision.record(RunStopped{cause});
  for (Task& task : decision.run.tasks) {
    close_approvals(decision, task);
    withdraw_waits_for_stop(decision, task);
    if (task.attempt) {
      suspend_task(decision, task, cause == StopCause::kTimedOut);
    } else if (!has_ended(task.state()) && task.state() != TaskState::kRunning) {
      record_failure(decision, task, std::nullopt);
    }
  }
}

std::optional<Timestamp> running_deadline_of(const Run& run) {
  if (run.undo) return std::nullopt;
  const bool keeps_parents_time = run.origin.parent && !run.idle_since;
  return earliest(own_deadline_of(run),
                  keeps_parents_time ? run.origin.parent->joined.run_deadline : std::nullopt);
}

std::optional<Timestamp> deadline_of(const Run& run) {
  if (run.stop || run.ending || run.undo) return std::nullopt;
  return earliest(running_deadline_of(run),
                  run.origin.parent ? run.origin.parent->joined.wait_deadline : std::nullopt);
}

void time_out(Decision& decision) {
  const Run& run = decision.run;
  if (!deadline_of(run)) return;
  if (deadline_of(run) == own_deadline_of(run)) return stop_run(decision, StopCause::kTimedOut);
  decision.record(ParentLeft{.wait = run.origin.parent->joined.wait, .has_time_for_checks = true});
  stop_run(decision, StopCause::kCancelled);
}

void recover_task(Decision& decision, Task& task) {
  PERDURE_CHECK(task.is_working() && !task.attempt);
  const StepLog& log = *task.steps;
  const Duration used = time_used(task, log.last_activity(), decision.steady_now);
  const Failure lost = worker_lost("the engine stopped while it was running");
  finish_lost_calls(decision, task, lost);
  if (stay_for_checks(decision, task, used)) return;
  await_callbacks_in_doubt(decision, task);
  const bool stuck = task.suspension && task.suspension->progress == log.progress();
  const unsigned crashes = (stuck ? task.suspension->crashes : 0) + 1;
  const bool resumes = std::holds_alternative<AgentWork>(task.def->work) || task.is_undo();
  if (is_stopped_by_interrupt(task) || decision.run.stop || !resumes) {
    record_failure(decision, task, lost);
  } else if (crashes > Limits::kResumesWithoutProgress) {
    record_failure(decision, task,
                   worker_lost(fmt::format(
                       "the engine stopped {} times in a row before this task finished a step; "
                       "find out what stops it, then run `perdure {}`",
                       crashes,
                       task.is_undo() ? "undo " + decision.run.id
                                      : fmt::format("retry {} {}", decision.run.id, shell_word(task.id)))));
  } else {
    decision.record(task, AttemptSuspended{used, log.usage(), crashes, log.progress()});
  }
}

}  // namespace perdure
