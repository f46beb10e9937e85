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
  // An inner agent's input comes from the answer that called it.
  const std::ptrdiff_t below_answer = record.stage == GuardStage::kInput ? 3 : 1;
  const bool has_no_answer = record.hosted && record.path.size() == 2;
  if (record.path.size() % 2 == 0 && std::ssize(record.path) > below_answer && !has_no_answer) {
    const Step* answer =
        current(StepPath(record.path.begin(), record.path.end() - below_answer), StepKind::kModel);
    PERDURE_CHECK(answer != nullptr);
    step.asked_by = answer->number;
  }
  current_[place_of(record.path, record.kind)] = step.number;
  cleared_openings_.erase(record.path);
  ledger_.on_began(step);
  if (record.reused && record.continues != kNoStep) {
    step.end = {step.number, StepOutcome::kSucceeded, nullptr, ledger_.find(record.continues)->result};
    step.finished_at = time;
  }
}

void StepLog::take(const StepFinished& record, Timestamp time) {
  Step& step = edit(record.step);
  const bool settled_by_person = step.end.outcome != StepOutcome::kOpen;
  step.end = record;
  step.finished_at = last_activity_ = time;
  usage_ += record.usage;
  if (step.replays()) ++progress_;
  ledger_.on_finished(step, settled_by_person);
}

void StepLog::take(const StepsSuperseded& record, Timestamp /*time*/) {
  for (const StepNumber number : record.steps) {
    Step& step = edit(number);
    step.superseded = true;
    const auto place = current_.find(place_of(step.began.path, step.began.kind));
    if (place != current_.end() && place->second == number) current_.erase(place);
    ledger_.on_superseded(step, record.cause);
    const bool is_opening = step.began.kind == StepKind::kModel && step.began.path.back() == 1;
    if (is_opening && record.cause == SupersedeCause::kCleared) {
      cleared_openings_[step.began.path] = number;
    } else if (is_opening) {
      cleared_openings_.erase(step.began.path);
    }
  }
  for (const StepNumber number : record.steps) reopen_callers(step(number).began.path);
  supersessions_.push_back(record);
}

void StepLog::take(const EffectsRetired& record, Timestamp /*time*/) {
  for (const StepNumber entry : record.entries) ledger_.set_retired(entry, !record.lapsed);
}

// The call of an inner agent has a result only while that agent's last answer stands.
void StepLog::reopen_callers(StepPath path) {
  for (path.pop_back(); !path.empty(); path.pop_back()) {
    const Step* caller = current(path, StepKind::kAgent);
    if (caller != nullptr && caller->began.kind == StepKind::kAgent) {
      edit(caller->number).end.outcome = StepOutcome::kOpen;
    }
  }
}

const Step& StepLog::step(StepNumber number) const {
  PERDURE_CHECK(number >= 1 && number <= steps_.size());
  return steps_[number - 1];
}

Step& StepLog::edit(StepNumber number) { return steps_[step(number).number - 1]; }

const Step* StepLog::current(const StepPath& path, StepKind kind) const {
  const auto found = current_.find(place_of(path, kind));
  return found == current_.end() ? nullptr : &step(found->second);
}

const Step* StepLog::cleared_opening(const StepPath& path) const {
  const auto found = cleared_openings_.find(path);
  return found == cleared_openings_.end() ? nullptr : &step(found->second);
}

std::vector<StepNumber> StepLog::with_dependents(const Step& cause) const {
  std::vector<StepNumber> numbers{cause.number};
  // The steps of a task's own process stand or fall by their own requests, whatever its command is.
  if (cause.began.kind != StepKind::kModel && cause.began.path.size() == 1) {
    if (const Step* approval = current(cause.began.path, StepKind::kApproval);
        approval != nullptr && approval != &cause)
      numbers.push_back(approval->number);
    return numbers;
  }
  for (auto at = current_.lower_bound({cause.began.path, false}); at != current_.end(); ++at) {
    // A verdict changes nothing that the model sees, and its own fingerprint covers a list of tools.
    if ((cause.began.stage || cause.began.kind == StepKind::kDiscovery) &&
        at->first.first != cause.began.path)
      break;
    if (at->second != cause.number && follows_from(at->first.first, cause.began.path)) {
      numbers.push_back(at->second);
    }
  }
  std::sort(numbers.begin() + 1, numbers.end());
  return numbers;
}

bool StepLog::is_new_tool_call(const StepBegan& step) const {
  return (step.kind == StepKind::kTool || step.kind == StepKind::kAgent) && !step.agent.empty() &&
         !step.reused && step.continues == kNoStep && current(step.path, step.kind) == nullptr;
}

bool StepLog::is_in_doubt(StepNumber number) const {
  const LedgerEntry* entry = ledger_.find(step(number).entry());
  return entry != nullptr && entry->in_doubt;
}

Json arguments_of(const RequestedCall& call) {
  auto parsed = parse_strict_json(call.arguments);
  return parsed ? *std::move(parsed) : Json(call.arguments);
}

Json StepLog::arguments_of(const Step& call) const {
  if (call.began.arguments) return *call.began.arguments;
  if (call.began.given) return *call.began.given;
  if (call.began.stage) return nullptr;
  if (call.asked_by != kNoStep) {
    return perdure::arguments_of(step(call.asked_by).end.answer->calls.at(call.began.path.back() - 1));
  }
  const auto later =
      std::ranges::upper_bound(inputs_, call.number, {}, [](const auto& i) { return i.first; });
  if (later == inputs_.begin()) return nullptr;
  const std::optional<Target>& target = std::prev(later)->second.target;
  return target ? show(*target) : Json(nullptr);
}

}  // namespace perdure
