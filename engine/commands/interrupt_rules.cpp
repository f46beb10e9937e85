#include "engine/commands/interrupt_rules.hpp"

#include "engine/commands/lifecycle.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/replay/stopping.hpp"

namespace perdure {

const InterruptRules& rules_of(InterruptKind kind) {
  switch (kind) {
    case InterruptKind::kApproval: return kApprovalRules;
    case InterruptKind::kGuardrail: return kGuardrailRules;
    case InterruptKind::kQuestion: return kQuestionRules;
    case InterruptKind::kOutcomeUnknown: break;
  }
  return kUnknownOutcomeRules;
}

std::shared_ptr<const ToolResult> answer_result(std::string content, bool is_error) {
  return std::make_shared<const ToolResult>(ToolResult{std::move(content), is_error});
}

// A task that is queued, or waits for a retry, finds the answer when it replays.
void go_on_after_answer(Decision& decision, Task& task) {
  const bool has_failed = task.state() == TaskState::kFailed && !task.marked;
  if (decision.run.stop) return;
  if (decision.run.undo && !task.is_undo()) {
    Task* undoing = decision.run.undo_task;
    if (decision.run.undo->has_begun && !has_ended(undoing->state())) go_on_after_answer(decision, *undoing);
    return;
  }
  if (task.attempt) {
    wake_task(decision, task);
  } else if (task.waits_for(WaitKind::kOutcomeUnknown)) {
    if (has_failed)
      record_failure(decision, task, std::nullopt);  // Its message names only what is still open.
  } else if (task.state() == TaskState::kWaiting && task.suspension) {
    decision.record(task, TaskQueued{});
  } else if (task.state() == TaskState::kWaiting || has_failed) {
    decision.record(task, TaskReopened{ReopenCause::kAnswered});
    // One that has begun goes on. To judge its `when` again could skip it, with its questions unanswered.
    if (task.inputs_at) decision.record(task, TaskQueued{});
    recompute_below(decision, {&task});
  }
}

void fail_task(Decision& decision, Task& task, const Failure& failure) {
  if (task.attempt) {
    fail_attempt(decision, task, failure);
    conclude_if_idle(decision, task);
    return;
  }
  if (task.marked) return;
  const bool had_ended = has_ended(task.state());
  if (had_ended) decision.record(task, TaskReopened{ReopenCause::kAnswered});
  record_failure(decision, task, failure);
  if (had_ended) recompute_below(decision, {&task});
}

}  // namespace perdure
