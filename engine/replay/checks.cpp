#include "engine/replay/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"

namespace perdure {
namespace {

bool is_being_checked(const Task& task, const Step& call) {
  return std::ranges::any_of(task.pending_checks(), [&](const auto& check) {
    return check->task == task.number && check->question.step == call.number;
  });
}

// A process that ended at one of its steps did not run to its end, whatever a check would find. The check of
// an undo is in another task's steps, which may not be loaded.
bool may_have_check(const Run& run, const Task& task, const Step& call) {
  if (call.end.failure && call.end.failure->cause == FailureClass::kDeferral) return false;
  return task.is_undo() || rules_of_call(run, task, call).remedies.check;
}

Json member_of_verdict(const Step& check, std::string_view name) {
  if (!check.end.result) return nullptr;
  return parse_json(check.end.result->content.text())->get_object()[name];
}

}  // namespace

void doubt_call(Decision& decision, Task& task, const Step& call, std::string reason) {
  if (!has_open_interrupt(decision.run, task, call) && !is_being_checked(task, call)) {
    if (may_have_check(decision.run, task, call)) {
      begin_check(decision, task, task, call, std::move(reason));
    } else {
      raise_interrupt(decision, task, InterruptKind::kOutcomeUnknown, call, std::move(reason));
    }
  }
  stop_for_interrupt(decision, task);
}

void begin_check(Decision& decision, Task& task, const Task& owner, const Step& call, std::string reason) {
  CheckBegan check{owner.number, interrupt_about(decision.run, owner, InterruptKind::kOutcomeUnknown, call,
                                                 std::move(reason))};
  // The undo task asks in its own words about a call that it has not cut off itself.
  if (&owner != &task || call.end.outcome != StepOutcome::kUnknown)
    check.question.kind = InterruptKind::kQuestion;
  check.timeout = interrupt_timeout(task, call.began);
  decision.record(task, std::move(check));
}

void give_up_check(Decision& decision, Task& task, const CheckBegan& check, std::string_view said) {
  InterruptRaised question = check.question;
  if (!said.empty()) question.reason += fmt::format("; its check {}", said);
  if (check.timeout) question.expires_at = decision.now + *check.timeout;
  decision.record(task, CheckEnded{check.task, question.step});
  if (question.kind == InterruptKind::kOutcomeUnknown) decision.record(task, std::move(question));
}

bool has_time_for_checks(const Run& run) {
  return run.stop != StopCause::kCancelled || (run.undo && !run.undo->has_begun) ||
         (run.parent_has_left && run.parent_awaits_checks);
}

bool stay_for_checks(Decision& decision, Task& task, Duration time_used, std::optional<Timestamp> next_try) {
  if (!task.waits_for(WaitKind::kCheck)) return false;
  const Run& run = decision.run;
  const bool has_tried = task.state() == TaskState::kUpForRetry || next_try;
  if (!has_time_for_checks(run) && (has_tried || run.held || task.dag().lacks_code)) {
    for (const auto& check : task.pending_checks())
      give_up_check(decision, task, *check, "had no verdict when the run was cancelled");
    return false;
  }
  if (!task.is_working()) return true;
  // The `timeout` of a plain task is that of its one call, which is over.
  const bool is_own_call = std::ranges::any_of(
      task.pending_checks(), [](const auto& check) { return check->question.agent.empty(); });
  decision.record(task, AttemptSuspended{.time_used = is_own_call ? Duration::zero() : time_used,
                                         .usage = usage_of(task),
                                         .next_poll = next_try,
                                         .checks = true});
  return true;
}

bool is_in_doubt(const StepLog& log, const Step& call) {
  const LedgerEntry& entry = *log.ledger().find(call.entry());
  return entry.holder == call.number && entry.may_stand() && entry.state != EffectState::kDone;
}

Timestamp can_land_until(const Run& run, const Task& task, const Step& call) {
  // A receiver that has objected to the only send has had its say.
  const LedgerEntry& entry = *task.steps->ledger().find(call.entry());
  if (entry.own_failure == OwnFailure::kObjected && !entry.in_doubt) return call.finished_at;
  return call.finished_at + rules_of_call(run, task, call).timeout;
}

void settle_call(Decision& decision, Task& owner, const Step& call,
                 std::shared_ptr<const ToolResult> result) {
  const bool has_run = result != nullptr;
  // An error that a model was told stays in the conversation.
  if (!call.replays()) {
    decision.record(owner, StepFinished{.step = call.number,
                                        .outcome = has_run ? StepOutcome::kSucceeded : StepOutcome::kNotSent,
                                        .result = result});
  }
  if (is_in_doubt(*owner.steps, call))
    decision.record(owner, EffectMarked{call.entry(), has_run ? EffectMark::kRan : EffectMark::kNotRan,
                                        std::move(result)});
  for (const std::uint32_t number : owner.open_interrupts()) {
    if (decision.run.interrupts[number - 1].request.step == call.number)
      decision.record(owner, InterruptClosed{number, has_run ? Resolution::kRan : Resolution::kNotRan,
                                             "its check says so"});
  }
}

std::shared_ptr<const ToolResult> check_result(CheckVerdict verdict, std::string_view evidence) {
  return std::make_shared<const ToolResult>(
      ToolResult{to_json(JsonObject{{"verdict", name_of(verdict)}, {"evidence", evidence}})});
}

std::optional<CheckVerdict> verdict_of(const Step& check) {
  return from_name<CheckVerdict>(json_to_text(member_of_verdict(check, "verdict")));
}

std::string evidence_of(const Step& check) { return json_to_text(member_of_verdict(check, "evidence")); }

std::vector<const Step*> latest_tries(const StepLog& log, TaskNumber task, StepNumber call) {
  std::vector<const Step*> tries;
  for (const Step& step : std::views::reverse(log.steps())) {
    const auto* check = step.began.as<CheckStep>();
    if (check == nullptr) break;
    if (check->task == task && check->step == call) tries.push_back(&step);
  }
  return tries;
}

}  // namespace perdure
