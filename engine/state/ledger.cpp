#include "engine/state/ledger.hpp"

#include <algorithm>
#include <limits>

namespace perdure {

WaitRole wait_role_of(const WaitTarget* wait) {
  if (wait == nullptr) return WaitRole::kNone;
  if (wait->is_callback) return WaitRole::kCallback;
  if (wait->as<ChildWait>() != nullptr) return WaitRole::kChild;
  return wait->as<SignalWait>() != nullptr ? WaitRole::kSignal : WaitRole::kPassing;
}

void Ledger::on_began(const Step& step) {
  const auto* call = step.began.as<ToolStep>();
  if (call == nullptr || (call->continues == kNoStep && (!step.began.acts() || call->reused))) return;
  const auto [found, added] = entries_.try_emplace(step.entry());
  LedgerEntry& entry = found->second;
  const ToolId tool = step.began.tool_id();
  if (added) {
    entry.first = step.entry();
    entry.tool = tool;
    entry.arguments = step.began.fingerprint.front().digest;
    entry.endpoint = call->endpoint;
  }
  if (step.began.only_waits()) entry.endpoint = call->endpoint;  // An edit may have changed its signal's key.
  acted_.erase({entry.latest_tool.text(), entry.arguments, entry.first});
  entry.latest_tool = tool;
  StepNumber& latest_call = latest_calls_[call->endpoint][tool];
  if (added) latest_call = entry.first;
  entry.guards_program = step.began.external && !step.began.is_models_call();
  // The model made this call in answer to those that broke off before, so they have had their one next call.
  if (const auto broken = broken_off_.find(tool); added && broken != broken_off_.end()) {
    std::erase_if(broken->second, [&](StepNumber earlier) {
      return find(earlier)->holder < step.asked_by && !keys_differ(find(earlier)->key, call->key);
    });
  }
  // An edit of the file can give one call several keys, and it answers for each.
  if (!call->key.empty()) {
    entry.key = call->key;
    if (std::ranges::count(with_key(tool, entry.key), &entry) == 0)
      keyed_.emplace(std::pair(tool, entry.key), entry.first);
  }
  if (added || entry.state != EffectState::kUnknown) entry.live_send = step.number;
  entry.role = wait_role_of(step.began.wait());
  entry.holder = step.number;
  entry.orphaned = false;
  if (!call->reused) entry.state = EffectState::kInFlight;
  reindex(entry);
}

void Ledger::on_finished(const Step& step, bool settled_by_person) {
  LedgerEntry* entry = held_by(step);
  if (entry == nullptr) return;
  entry->awaits_event = step.end.outcome == StepOutcome::kWaiting && !step.began.only_waits();
  if (entry->awaits_event) {
    entry->state = EffectState::kUnknown;
    entry->in_doubt = false;
  } else if (step.end.outcome == StepOutcome::kSucceeded) {
    entry->state = entry->role == WaitRole::kPassing ? EffectState::kNone : EffectState::kDone;
    entry->result = step.end.result;
    entry->in_doubt = false;
    entry->own_failure.reset();
  } else {
    // A resend that fails says nothing of the send before it.
    entry->in_doubt = step.end.outcome == StepOutcome::kUnknown || (entry->in_doubt && !settled_by_person);
    entry->own_failure = std::max(entry->own_failure, step.end.own_failure);
    const EffectState unless_in_doubt = entry->own_failure ? EffectState::kFailed : EffectState::kNone;
    entry->state = entry->in_doubt ? EffectState::kUnknown : unless_in_doubt;
  }
  const bool is_told = step.end.outcome == StepOutcome::kErrored && !step.began.agent.empty();
  if (entry->first_result == kNoStep && (is_told || step.end.outcome == StepOutcome::kSucceeded))
    entry->first_result = step.number;
  if (entry->own_failure == OwnFailure::kErrored) broken_off_[entry->latest_tool].insert(entry->first);
  reindex(*entry);
}

void Ledger::on_superseded(const Step& step, SupersedeCause cause) {
  if (LedgerEntry* entry = held_by(step)) {
    entry->orphaned = true;
    if (cause == SupersedeCause::kCleared) entry->guards_program = false;  // A person asked for another try.
    reindex(*entry);
  }
}

void Ledger::on_marked(const EffectMarked& marked) {
  LedgerEntry& entry = entries_.at(marked.entry);
  entry.is_being_undone = marked.mark == EffectMark::kUndoing;
  if (marked.mark <= EffectMark::kKept) return;
  entry.awaits_event = entry.in_doubt = false;
  entry.result = marked.result;
  entry.first_result = kNoStep;
  entry.own_failure.reset();
  entry.state = marked.mark == EffectMark::kUndone ? EffectState::kUndone : EffectState::kNone;
  if (marked.mark == EffectMark::kRan) entry.state = EffectState::kDone;
  if (marked.mark == EffectMark::kPartlyUndone) {
    // So its result is not reused, and to make it again needs approval.
    entry.state = EffectState::kFailed;
    entry.own_failure = OwnFailure::kObjected;
    entry.guards_program = true;
  }
  reindex(entry);
}

void Ledger::set_permit(StepNumber entry, bool is_granted) {
  const auto found = entries_.find(entry);
  PERDURE_CHECK(found != entries_.end());
  found->second.has_permit = is_granted;
  reindex(found->second);
}

const LedgerEntry* Ledger::find(StepNumber entry) const {
  const auto found = entries_.find(entry);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<const LedgerEntry*> Ledger::with_key(const ToolId& tool, const std::string& key) const {
  std::vector<const LedgerEntry*> found;
  for (auto [at, end] = keyed_.equal_range({tool, key}); at != end; ++at) found.push_back(find(at->second));
  return found;
}

StepNumber Ledger::latest_with_arguments(const ToolId& tool, std::string_view arguments) const {
  const auto after = acted_.upper_bound({tool.text(), arguments, std::numeric_limits<StepNumber>::max()});
  if (after == acted_.begin()) return kNoStep;
  const auto& [its_tool, its_arguments, entry] = *std::prev(after);
  return its_tool == tool.text() && its_arguments == arguments ? entry : kNoStep;
}

const std::set<StepNumber>& Ledger::broken_off(const ToolId& tool) const {
  static const std::set<StepNumber> none;
  const auto calls = broken_off_.find(tool);
  return calls == broken_off_.end() ? none : calls->second;
}

const std::map<ToolId, StepNumber>& Ledger::tools_with_endpoint(std::string_view endpoint) const {
  static const std::map<ToolId, StepNumber> none;
  const auto tools = latest_calls_.find(endpoint);
  return tools == latest_calls_.end() ? none : tools->second;
}

LedgerEntry* Ledger::held_by(const Step& step) {
  const auto found = entries_.find(step.entry());
  return found != entries_.end() && found->second.holder == step.number ? &found->second : nullptr;
}

void Ledger::reindex(const LedgerEntry& entry) {
  if (!entry.may_stand()) {
    acted_.erase({entry.latest_tool.text(), entry.arguments, entry.first});
  } else {
    acted_.emplace(entry.latest_tool.text(), entry.arguments, entry.first);
  }
  if (entry.left_over()) {
    left_over_[entry.tool].emplace(entry.arguments, entry.first);
  } else if (const auto calls = left_over_.find(entry.tool); calls != left_over_.end()) {
    calls->second.erase({entry.arguments, entry.first});
  }
}

}  // namespace perdure
