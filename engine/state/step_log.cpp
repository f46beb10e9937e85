#include "engine/state/step_log.hpp"

#include <algorithm>

#include "engine/base/json_surrogates.hpp"
#include "engine/calls/render.hpp"

namespace perdure {

void StepLog::apply(const StepRecord& record, Timestamp time) {
  std::visit([&](const auto& body) { this->take(body, time); }, record);
}

void StepLog::take(const InputsRendered& record, Timestamp /*time*/) {
  inputs_.emplace_back(static_cast<StepNumber>(steps_.size() + 1), record);
}

void StepLog::take(const StepBegan& record, Timestamp time) {
  if (is_new_tool_call(record)) ++usage_.tool_calls;
  Step& step = steps_.emplace_back();
  step.number = static_cast<StepNumber>(steps_.size());
  step.began = record;
  step.began_at = last_activity_ = time;
  if (record.kind() == StepKind::kCheck) return;
  if (const std::optional<StepPath> source = record.source_answer()) {
    const Step* answer = current(*source, StepKind::kModel);
    PERDURE_CHECK(answer != nullptr);
    step.asked_by = answer->number;
  }
  current_[slot_of(record.path, record.kind())] = step.number;
  cleared_openings_.erase(record.path);
  ledger_.on_began(step);
  if (record.reused() && record.continues() != kNoStep) {
    step.end = {step.number, StepOutcome::kSucceeded, nullptr, ledger_.find(record.continues())->result};
    step.finished_at = time;
  }
}

void StepLog::take(const StepFinished& record, Timestamp time) {
  Step& step = edit(record.step);
  // The step that a person is asked about may also be a resend that failed, of a call in doubt.
  const bool settled_by_person =
      step.end.outcome != StepOutcome::kOpen && step.end.outcome != StepOutcome::kWaiting;
  step.end = record;
  step.finished_at = last_activity_ = time;
  if (step.finished_after == kNoStep) {
    step.finished_after = static_cast<StepNumber>(steps_.size());
    step.first_finished_at = time;
  }
  usage_ += record.usage;
  if (step.replays()) ++progress_;
  ledger_.on_finished(step, settled_by_person);
}

void StepLog::take(const StepsSuperseded& record, Timestamp /*time*/) {
  for (const StepNumber number : record.steps) {
    Step& step = edit(number);
    step.superseded = true;
    const auto slot = current_.find(slot_of(step.began.path, step.began.kind()));
    if (slot != current_.end() && slot->second == number) current_.erase(slot);
    ledger_.on_superseded(step, record.cause);
    const bool is_opening = step.began.kind() == StepKind::kModel && step.began.path.is_first_turn();
    if (is_opening && record.cause == SupersedeCause::kCleared) {
      cleared_openings_[step.began.path] = number;
    } else if (is_opening) {
      cleared_openings_.erase(step.began.path);
    }
  }
  for (const StepNumber number : record.steps) reopen_callers(step(number).began.path);
  supersessions_.push_back(record);
}

void StepLog::take(const RepeatPermits& record, Timestamp /*time*/) {
  for (const StepNumber entry : record.entries) ledger_.set_permit(entry, !record.revoked);
}

void StepLog::take(const EffectMarked& record, Timestamp /*time*/) { ledger_.on_marked(record); }

// The call of an inner agent has a result only while that agent's last answer stands.
void StepLog::reopen_callers(const StepPath& path) {
  for (StepPath above = path.caller(); !above.is_task(); above = above.caller()) {
    const Step* caller = current(above, StepKind::kAgent);
    if (caller != nullptr && caller->began.kind() == StepKind::kAgent)
      edit(caller->number).end.outcome = StepOutcome::kOpen;
  }
}

const Step& StepLog::step(StepNumber number) const {
  PERDURE_CHECK(number >= 1 && number <= steps_.size());
  return steps_[number - 1];
}

Step& StepLog::edit(StepNumber number) { return steps_[step(number).number - 1]; }

const Step* StepLog::current(const StepPath& path, StepKind kind) const {
  const auto found = current_.find(slot_of(path, kind));
  return found == current_.end() ? nullptr : &step(found->second);
}

const Step* StepLog::cleared_opening(const StepPath& path) const {
  const auto found = cleared_openings_.find(path);
  return found == cleared_openings_.end() ? nullptr : &step(found->second);
}

const Step& StepLog::last_send(const LedgerEntry& entry) const {
  StepNumber send = entry.holder;
  while (send > entry.first && (step(send).entry() != entry.first || step(send).began.reused())) --send;
  return step(send);
}

bool StepLog::is_new_tool_call(const StepBegan& step) const {
  return (step.kind() == StepKind::kTool || step.kind() == StepKind::kAgent) && !step.agent.empty() &&
         !step.stand_in && !step.reused() && step.continues() == kNoStep &&
         current(step.path, step.kind()) == nullptr;
}

Json arguments_of(const RequestedCall& call) {
  auto parsed = parse_strict_json(call.arguments);
  return parsed ? *std::move(parsed) : Json(call.arguments);
}

Json StepLog::arguments_of(const Step& call) const {
  if (const Json* own = call.began.own_arguments()) return *own;
  if (call.began.stage() || call.began.kind() == StepKind::kCheck) return nullptr;
  if (call.asked_by != kNoStep) {
    return perdure::arguments_of(step(call.asked_by).end.answer->calls.at(call.began.path.position() - 1));
  }
  const InputsRendered* given = inputs_for(call);
  return given != nullptr && given->target ? show(*given->target) : Json(nullptr);
}

const InputsRendered* StepLog::inputs_for(const Step& step) const {
  const auto later =
      std::ranges::upper_bound(inputs_, step.number, {}, [](const auto& i) { return i.first; });
  return later == inputs_.begin() ? nullptr : &std::prev(later)->second;
}

}  // namespace perdure
