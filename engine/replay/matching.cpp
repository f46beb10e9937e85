#include "engine/replay/matching.hpp"

#include <algorithm>

namespace perdure {

CallIdentity identity_of(const StepBegan& call) {
  const auto& tool = std::get<ToolStep>(call.details);
  return {call.tool_id(), call.fingerprint.front().digest, tool.endpoint, tool.key};
}

Likeness likeness(const CallIdentity& call, std::string_view earlier_arguments,
                  std::string_view earlier_key) {
  const bool has_equal_arguments = call.arguments == earlier_arguments;
  if (keys_differ(call.key, earlier_key))
    return has_equal_arguments ? Likeness::kChanged : Likeness::kUnrelated;
  return has_equal_arguments ? Likeness::kEqual : Likeness::kChanged;
}

bool is_still_defined(const Dag& dag, const ToolId& tool) { return dag.tools.contains(tool.defined_as()); }

bool was_sent(const Ledger& ledger, const StepBegan& call) {
  const LedgerEntry* resent = ledger.find(call.continues());
  return resent != nullptr && resent->state != EffectState::kNone;
}

LedgerSearch::LedgerSearch(const Ledger& ledger, const Dag& dag, const StepBegan& call)
    : ledger_(ledger),
      dag_(call.external || call.agent.empty() ? nullptr : &dag),
      call_(identity_of(call)),
      role_(wait_role_of(call.wait())) {}

const LedgerEntry* LedgerSearch::equal_left_over(const std::set<StepNumber>& taken) const {
  if (role_ == WaitRole::kPassing) return nullptr;
  if (role_ == WaitRole::kSignal) return left_over_signal();
  for (const auto& [tool, calls] : ledger_.left_over()) {
    if (tool != call_.tool && !is_gone(tool)) continue;
    for (auto at = calls.lower_bound({call_.arguments, kNoStep});
         at != calls.end() && at->first == call_.arguments; ++at) {
      const LedgerEntry& entry = *ledger_.find(at->second);
      const bool is_child = entry.role == WaitRole::kChild;
      if (taken.contains(entry.first) || (entry.state == EffectState::kFailed && !is_child)) continue;
      if (is_child != (role_ == WaitRole::kChild) || entry.role == WaitRole::kSignal) continue;
      const bool is_same_tool = tool == call_.tool || entry.endpoint == call_.endpoint;
      if (is_same_tool && likeness(call_, entry.arguments, entry.key) == Likeness::kEqual) return &entry;
    }
  }
  return nullptr;
}

const LedgerEntry* LedgerSearch::left_over_signal() const {
  const LedgerEntry* oldest = nullptr;
  for (const auto& of_tool : ledger_.left_over()) {
    for (const auto& left : of_tool.second) {
      const LedgerEntry& entry = *ledger_.find(left.second);
      if (entry.role == WaitRole::kSignal && entry.endpoint == call_.endpoint &&
          (oldest == nullptr || entry.first < oldest->first))
        oldest = &entry;
    }
  }
  return oldest;
}

const LedgerEntry* LedgerSearch::similar_left_over() const {
  for (const auto& [tool, calls] : ledger_.left_over()) {
    if (tool != call_.tool && !is_gone(tool)) continue;
    for (const auto& left : calls) {
      const LedgerEntry& entry = *ledger_.find(left.second);
      // The name alone is enough to ask: an MCP server that is gone may have been renamed and moved at once.
      const bool may_be_same_tool =
          tool == call_.tool || tool.name() == call_.tool.name() || entry.endpoint == call_.endpoint;
      if (may_be_same_tool && entry.may_stand() &&
          likeness(call_, entry.arguments, entry.key) != Likeness::kUnrelated)
        return &entry;
    }
  }
  return nullptr;
}

const LedgerEntry* LedgerSearch::latest_with_equal_arguments() const {
  StepNumber latest = kNoStep;
  for (const ToolId* tool : known_ids())
    latest = std::max(latest, ledger_.latest_with_arguments(*tool, call_.arguments));
  return ledger_.find(latest);
}

const LedgerEntry* LedgerSearch::broken_off() const {
  const std::map<ToolId, StepNumber>& latest_calls = ledger_.tools_with_endpoint(call_.endpoint);
  const auto latest = latest_calls.find(call_.tool);
  for (const ToolId* tool : known_ids()) {
    for (const StepNumber number : ledger_.broken_off(*tool)) {
      const LedgerEntry& entry = *ledger_.find(number);
      // A call under the new name follows those that broke off under the old.
      const bool was_followed =
          *tool != call_.tool && latest != latest_calls.end() && latest->second > entry.holder;
      if (entry.state == EffectState::kFailed && !entry.has_permit && !keys_differ(entry.key, call_.key) &&
          !was_followed)
        return &entry;
    }
  }
  return nullptr;
}

bool LedgerSearch::is_gone(const ToolId& tool) const {
  return dag_ != nullptr && !is_still_defined(*dag_, tool);
}

std::vector<const ToolId*> LedgerSearch::known_ids() const {
  std::vector<const ToolId*> known{&call_.tool};
  for (const auto& used : ledger_.tools_with_endpoint(call_.endpoint)) {
    if (used.first != call_.tool && is_gone(used.first)) known.push_back(&used.first);
  }
  return known;
}

}  // namespace perdure
