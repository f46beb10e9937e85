#include "engine/replay/withdrawals.hpp"

#include <algorithm>
#include <set>

#include "engine/replay/supersede.hpp"

namespace perdure {

void withdraw_invalid_answer(Decision& decision, Task& task, StepNumber answer) {
  supersede(decision, task, with_dependents(*task.steps, task.steps->step(answer)), SupersedeCause::kInvalid);
}

void withdraw_blocked_answer(Decision& decision, Task& task, StepNumber answer) {
  supersede(decision, task, with_dependents(*task.steps, task.steps->step(answer)), SupersedeCause::kBlocked);
}

void withdraw_removed_guardrails(Decision& decision, Task& task, StepPath first) {
  const StepLog& log = *task.steps;
  for (StepPath path = std::move(first); const Step* verdict = log.current(path, StepKind::kGuardrail);
       path = path.next())
    supersede(decision, task, with_dependents(log, *verdict), SupersedeCause::kDiverged, {"guardrail"});
}

void withdraw_stale_discoveries(Decision& decision, Task& task, const Fingerprint& current) {
  for (StepPath path = StepPath::of_discovery(1);
       const Step* discovery = task.steps->current(path, StepKind::kDiscovery); path = path.next()) {
    if (discovery->began.fingerprint != current)
      supersede(decision, task, {discovery->number}, SupersedeCause::kCleared);
  }
}

void withdraw_stale_attachments(Decision& decision, Task& task) {
  std::vector<StepNumber> steps;
  const auto& current = task.steps->current_steps();
  for (auto at = current.lower_bound({StepPath::of_attachment(1), false}); at != current.end(); ++at) {
    const Step& step = task.steps->step(at->second);
    if (step.began.kind() != StepKind::kAttachment) break;
    if (task.steps->inputs_for(step) != task.steps->inputs()) steps.push_back(step.number);
  }
  supersede(decision, task, std::move(steps), SupersedeCause::kCleared);
}

void withdraw_finished_read(Decision& decision, Task& task) {
  const Step* call = task.steps->current(StepPath::of_plain_task(), StepKind::kTool);
  if (call != nullptr && call->replays() && !call->end.result)
    supersede(decision, task, {call->number}, SupersedeCause::kCleared);
}

void clear_steps(Decision& decision, Task& task, StepNumber first) {
  const StepLog& log = *task.steps;
  std::vector<StepNumber> steps;
  for (const Step& step : log.steps()) {
    if (step.number < first || step.superseded || step.began.kind() == StepKind::kCheck) continue;
    steps.push_back(step.number);
    const Step* approval = log.current(step.began.path, StepKind::kApproval);
    const LedgerEntry* call = log.ledger().find(step.entry());
    const bool may_have_acted =
        call != nullptr && call->state != EffectState::kNone && call->holder == step.number;
    if (approval != nullptr && approval->number < first && (step.replays() || may_have_acted))
      steps.push_back(approval->number);
  }
  supersede(decision, task, std::move(steps), SupersedeCause::kCleared);
}

void withdraw_approvals(Decision& decision, Task& task) {
  for (const std::uint32_t number : task.open_interrupts()) {
    const Interrupt& interrupt = decision.run.interrupts[number - 1];
    if (interrupt.closing || !asks_for_approval(interrupt.request.kind)) continue;
    const StepLog& log = *task.steps;
    const Step& request = log.step(interrupt.request.step);
    std::vector<StepNumber> steps =
        with_dependents(log, request.asked_by == kNoStep ? request : log.step(request.asked_by));
    const auto is_decided = [&](StepNumber step) {
      return log.step(step).began.kind() == StepKind::kApproval && log.step(step).replays();
    };
    if (std::ranges::any_of(steps, is_decided)) steps = {request.number};
    supersede(decision, task, std::move(steps), SupersedeCause::kWithdrawn);
  }
}

}  // namespace perdure
