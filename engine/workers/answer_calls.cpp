#include "engine/workers/answer_calls.hpp"

#include <fmt/core.h>

#include "engine/replay/approval.hpp"
#include "engine/replay/call_order.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/workers/read_back.hpp"
#include "engine/workers/work.hpp"

namespace perdure {

// A conversation lives for as long as it lacks a result, so that of a waiting call is still there.
void AnswerCalls::begin_again(CallSlot slot) {
  begin_calls({&slot, 1});
  loop_.drive(*slot.conversation);
}

void AnswerCalls::begin_waiting_calls() {
  pending_.merge(queued_);
  for (auto& [path, slot] : std::exchange(pending_, {})) begin_again(std::move(slot));
}

void AnswerCalls::follow_inner_agents() {
  while (CallOrder(task_->attempt->effects).take_news()) begin_waiting_calls();
}

void AnswerCalls::begin_next_calls(const Step& effect) {
  // A failure may also rule out calls that wait for a person.
  if (effect.end.outcome != StepOutcome::kSucceeded) return begin_waiting_calls();
  const StepPath answer = effect.began.path.answer();
  for (auto next = queued_.upper_bound(answer); next != queued_.end() && next->first.is_within(answer);) {
    const StepPath path = next->first;
    begin_again(std::move(queued_.extract(next).mapped()));
    if (path.answer() == answer && queued_.contains(path)) return;  // So are those after it.
    next = queued_.upper_bound(path);
  }
}

void AnswerCalls::make(Conversation& conversation) {
  const std::size_t count = conversation.turn.answer->calls.size();
  conversation.turn.results.resize(count);
  conversation.call_ends.assign(count, {});
  conversation.missing_results = count;
  std::vector<CallSlot> slots;
  slots.reserve(count);
  for (std::size_t index = 0; index < count; ++index) slots.push_back({&conversation, index});
  begin_calls(slots);
}

PlannedCall AnswerCalls::plan_slot(CallSlot& slot) {
  const Conversation& conversation = *slot.conversation;
  const RequestedCall& call = conversation.turn.answer->calls[slot.index];
  const StepPath path = slot.path();
  if (std::optional<PlannedCall> own = plan_read_back(*task_, conversation, call, path))
    return *std::move(own);
  PlannedCall plan = plan_as_approved(*decision_, *task_, [&](const ToolResult* edit) {
    if (edit == nullptr) return plan_call(decision_->run, *task_, conversation.tools, call, path);
    return plan_call(decision_->run, *task_, conversation.tools, {call.id, call.name, edit->content.text()},
                     path);
  });
  slot.edit = plan.request.edit;
  return plan;
}

void AnswerCalls::begin_calls(std::span<CallSlot> slots) {
  std::vector<PlannedCall> plans;
  std::vector<StepRequest> requests;
  for (CallSlot& slot : slots) {
    plans.push_back(plan_slot(slot));
    if (plans.back().masked) return fail_for_masked_text(*slot.conversation, *plans.back().masked);
    requests.push_back(std::move(plans.back().request));
  }
  if (!look_up_keys(decision_->run, *task_, requests)) {
    awaiting_lookup_.emplace_back(slots.begin(), slots.end());
    return;
  }
  const std::vector<Admission> admissions = begin_steps(*decision_, *task_, {task_->attempts}, requests);
  // Inner agents come last: one of them may stop the attempt, and must find every call to stop.
  for (const bool inner : {false, true}) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if ((plans[i].inner != nullptr) == inner) perform(slots[i], plans[i], admissions[i]);
    }
  }
}

// No call of the answer runs. If the model wrote the masked text, another attempt asks it again.
void AnswerCalls::fail_for_masked_text(const Conversation& conversation, Failure failure) {
  if (failure.cause == FailureClass::kModelAtFault)
    withdraw_invalid_answer(*decision_, *task_, conversation.answer_step);
  fail_unless_suspending(*decision_, *task_, std::move(failure));
}

void AnswerCalls::perform(const CallSlot& slot, PlannedCall& plan, const Admission& admission) {
  if (admission.step == kNoStep) {
    (admission.verdict == Admit::kAwaitTurn ? queued_ : pending_).emplace(slot.path(), slot);
  } else if (admission.verdict == Admit::kReplay) {
    const Step& replayed = task_->steps->step(admission.step);
    slot.fill({replayed.end.result, replayed.began.kind() == StepKind::kApproval});
  } else if (plan.refusal || plan.answer) {
    const std::shared_ptr<const ToolResult> result = plan.refusal ? plan.refusal : plan.answer();
    const StepOutcome outcome = result->is_error ? StepOutcome::kErrored : StepOutcome::kSucceeded;
    finish_step(*decision_, *task_, {task_->attempts},
                {.step = admission.step, .outcome = outcome, .result = result});
    slot.fill({result});
  } else if (plan.inner != nullptr) {
    loop_.start_inner_agent(slot, *plan.inner, std::move(plan.input), admission.step);
  } else {
    (awaited_[admission.step] = slot).tool = plan.tool;
    send_tool_call(*decision_, *task_, admission.step,
                   {.target = *plan.target,
                    .folder = plan.tool->def->folder,
                    .timeout = plan.tool->def->timeout,
                    .delay = slot.delay,
                    .mcp = std::move(plan.mcp),
                    .output_use = plan.tool->def->keeps_file ? OutputUse::kFile : OutputUse::kText,
                    .file_name = plan.tool->def->keeps_file ? plan.tool->def->name : ""});
  }
}

bool AnswerCalls::take_reply(const CallSlot& slot, StepNumber step, ToolReply& reply) {
  const ToolDef& tool = *slot.tool->def;
  StepFinished reported = end_of_call(*task_, step, reply, tool.on_error == OnError::kFail);
  std::optional<KeptError> kept;
  if (agent_keeps_error(*task_, reported, reply.delivery, tool.on_error))
    kept = KeptError{error_result(reply)};
  finish_step(*decision_, *task_, {task_->attempts}, std::move(reported), std::move(kept));
  const StepFinished& end = task_->steps->step(step).end;
  if (end.outcome == StepOutcome::kWaiting) {
    pending_.emplace(slot.path(), slot);
    return false;
  }
  if (end.result) {
    slot.fill({end.result});
    return true;
  }
  Failure failure = *end.failure;
  if (const auto delay = resend_delay(*task_, task_->steps->step(step), slot.resends)) {
    CallSlot again{slot.conversation, slot.index, slot.resends + 1, *delay};
    begin_calls({&again, 1});
    return false;
  }
  if (end.outcome == StepOutcome::kFailed && reply.delivery != Delivery::kUnknown)
    failure.type = errors::kToolFailed;
  failure.message =
      fmt::format("{}: {}", call_label(tool.name, slot.conversation->agent.name), failure.message);
  fail_unless_suspending(*decision_, *task_, std::move(failure));
  return false;
}

void AnswerCalls::on_reply(StepNumber step, ToolReply& reply) {
  const CallSlot slot = awaited_.extract(step).mapped();
  if (!take_reply(slot, step, reply)) return;
  loop_.drive(*slot.conversation);
  if (const Step& ended = task_->steps->step(step); ended.began.acts()) begin_next_calls(ended);
  follow_inner_agents();
}

void AnswerCalls::on_woken() {
  for (std::vector<CallSlot>& slots : std::exchange(awaiting_lookup_, {})) {
    begin_calls(slots);
    loop_.drive(*slots.front().conversation);
  }
  begin_waiting_calls();
}

}  // namespace perdure
