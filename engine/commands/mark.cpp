#include "engine/commands/mark.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/commands/reopen.hpp"
#include "engine/commands/undo.hpp"
#include "engine/replay/undoing.hpp"
#include "engine/replay/waits.hpp"
#include "engine/replay/withdrawals.hpp"

namespace perdure {
namespace {

// The tasks below would overtake its calls.
Result<void> check_no_child_at_work(const Run& run, const Task& task) {
  for (const std::uint32_t number : task.open_event_waits()) {
    const EventWait& wait = run.event_wait(number);
    if (wait.began.child.empty() || !wait.is_in_progress()) continue;
    return Error{
        errors::kConflict,
        fmt::format("task {0} has a child run at work; stop it first with `perdure cancel {1} --wait`",
                    task.id, wait.began.child)};
  }
  return {};
}

}  // namespace

std::string reader_of_output(const Task& task) {
  if (task.def->output == OutputFormat::kNone) return "";
  for (const TaskDef& other : task.dag().tasks) {
    if (std::ranges::count(other.reads, task.def->id) > 0) return "task " + other.id;
  }
  return std::ranges::count(task.dag().output_reads, task.def->id) > 0 ? "the DAG's `output`" : "";
}

Result<std::vector<Task*>> plan_mark(Run& run, Task& task, const MarkRequest& request) {
  const TaskState state = request.state;
  if (state != TaskState::kSuccess && state != TaskState::kFailed && state != TaskState::kSkipped) {
    return Error{errors::kUsage, "a task can be marked only success, failed or skipped"};
  }
  if (request.output && state != TaskState::kSuccess) {
    return Error{errors::kUsage, "only a task that is marked success has an output"};
  }
  if (task.state() == state && !request.output) {
    return Error{errors::kConflict, fmt::format("task {} is {} already", task.id, name_of(state))};
  }
  PERDURE_TRY(check_not_stopping(run));
  std::vector<Task*> tasks = task.instances;
  std::erase_if(tasks, [](const Task* instance) {
    return instance->state() == TaskState::kSuccess || instance->state() == TaskState::kSkipped;
  });
  // A `for_each` task that has begun succeeds through its instances, so that it has their outputs.
  const bool follows = state == TaskState::kSuccess && !tasks.empty() && task.started_at;
  if (!follows) tasks.push_back(&task);
  link_tasks(run);
  PERDURE_TRY(check_clear_of_undo(run, tasks));
  PERDURE_TRY(check_no_checks_pending(run, tasks));
  for (const Task* each : tasks) {
    PERDURE_TRY(check_no_child_at_work(run, *each));
    if (!each->waits_for(WaitKind::kOutcomeUnknown)) continue;
    return Error{
        errors::kConflict,
        fmt::format(
            "task {} has a call whose outcome is unknown; settle that first: `perdure inbox` shows it",
            each->id)};
  }
  if (const std::string reader =
          state == TaskState::kSuccess && !request.output ? reader_of_output(task) : "";
      !reader.empty()) {
    return Error{errors::kUsage,
                 fmt::format("{} reads task {}, so give the output that it would have had, with --output",
                             reader, task.id)};
  }
  return tasks;
}

void mark(Decision& decision, const std::vector<Task*>& tasks, const MarkRequest& request) {
  const std::string reason =
      fmt::format("marked by {}{}{}", decision.actor, request.note.empty() ? "" : ": ", request.note);
  TaskEnded ended{.state = request.state, .reason = reason, .marked = true};
  if (request.output) ended.output = std::make_shared<const Json>(*request.output);
  if (request.state == TaskState::kFailed) ended.failure = permanent({errors::kMarkedFailed, reason});
  const auto voided = std::ranges::find_if(tasks, &Task::is_voided);
  if (voided != tasks.end() && request.state != TaskState::kFailed) {
    for (Task& reader : decision.run.tasks) {
      if (reader.inputs_at && std::ranges::count(reader.def->reads, (*voided)->def->id) > 0)
        void_task(decision, reader, true);
    }
  }
  for (Task* task : tasks) {
    withdraw_approvals(decision, *task);
    withdraw_waits(decision, *task);
    ended.usage = usage_of(*task);
    decision.record(*task, ended);
  }
  // A `for_each` task that was itself marked comes last, and must not be reopened for its instances' sake.
  recompute_below(decision, {tasks.back()});
}

}  // namespace perdure
