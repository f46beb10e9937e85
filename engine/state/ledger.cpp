#include "engine/state/ledger.hpp"

#include <algorithm>
#include <limits>

namespace perdure {
namespace {

std::string_view without_server(std::string_view tool) { return tool.substr(tool.find('/') + 1); }

}  // namespace

void Ledger::on_began(const Step& step) {
  if (step.began.continues == kNoStep && (step.began.effect == ToolEffect::kRead || step.began.reused))
    return;
  const auto [place, added] = entries_.try_emplace(step.entry());
  LedgerEntry& entry = place->second;
  if (added) {
    entry.first = step.entry();
    entry.tool = step.began.tool_id();
    entry.arguments = step.began.fingerprint.front().digest;
    entry.endpoint = step.began.endpoint;
  }
  acted_.erase({entry.latest_tool, entry.arguments, entry.first});
  entry.latest_tool = step.began.tool_id();
  StepNumber& latest_call = latest_calls_[step.began.endpoint][entry.latest_tool];
  if (added) latest_call = entry.first;
  entry.guards_program = step.began.hosted && !step.began.is_models_call();
  // The model made this call in answer to those that broke off before, so they have had their one next call.
  if (const auto broken = broken_off_.find(entry.latest_tool); added && broken != broken_off_.end()) {
    std::erase_if(broken->second, [&](StepNumber earlier) {
      return find(earlier)->holder < step.asked_by && !keys_differ(find(earlier)->key, step.began.key);
    });
  }
  // An edit of the file can give one call several keys, and it answers for each.
  if (!step.began.key.empty()) {
    entry.key = step.began.key;
    if (std::ranges::count(with_key(step.began.tool_id(), entry.key), &entry) == 0)
      keyed_.emplace(std::pair(step.began.tool_id(), entry.key), entry.first);
  }
  entry.holder = step.number;
  entry.orphaned = false;
  if (!step.began.reused) entry.state = EffectState::kInFlight;
  reindex(entry);
}

void Ledger::on_finished(const Step& step, bool settled_by_person) {
  LedgerEntry* entry = held_by(step);
  if (entry == nullptr) return;
  if (step.end.outcome == StepOutcome::kSucceeded) {
    entry->state = EffectState::kDone;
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

void Ledger::set_retired(StepNumber entry, bool retired) {
  const auto found = entries_.find(entry);
  PERDURE_CHECK(found != entries_.end());
  found->second.retired = retired;
  reindex(found->second);
}

const LedgerEntry* Ledger::find(StepNumber entry) const {
  const auto found = entries_.find(entry);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<const LedgerEntry*> Ledger::with_key(const std::string& tool, const std::string& key) const {
  std::vector<const LedgerEntry*> found;
  for (auto [at, end] = keyed_.equal_range({tool, key}); at != end; ++at) found.push_back(find(at->second));
  return found;
}

std::vector<std::string_view> Ledger::known_names(const CallIdentity& call) const {
  std::vector<std::string_view> known{call.tool};
  const auto tools = latest_calls_.find(call.endpoint);
  if (tools == latest_calls_.end() || !call.is_defined) return known;
  for (const auto& [tool, latest] : tools->second) {
    if (tool != call.tool && !call.is_defined(tool)) known.emplace_back(tool);
  }
  return known;
}

const LedgerEntry* Ledger::latest_equal(const CallIdentity& call) const {
  StepNumber latest = kNoStep;
  for (const std::string_view tool : known_names(call)) {
    const auto after = acted_.upper_bound({tool, call.arguments, std::numeric_limits<StepNumber>::max()});
    if (after == acted_.begin()) continue;
    const auto& [its_tool, its_arguments, entry] = *std::prev(after);
    if (its_tool == tool && its_arguments == call.arguments) latest = std::max(latest, entry);
  }
  return find(latest);
}

const LedgerEntry* Ledger::broken_off(const CallIdentity& call) const {
  // A call under the new name is the next one for those that broke off under the old.
  const auto has_had_next = [&](const LedgerEntry& entry) {
    const ByName<StepNumber>& tools = latest_calls_.find(call.endpoint)->second;
    const auto latest = tools.find(call.tool);
    return latest != tools.end() && latest->second > entry.holder;
  };
  for (const std::string_view tool : known_names(call)) {
    const auto calls = broken_off_.find(tool);
    if (calls == broken_off_.end()) continue;
    const auto found = std::ranges::find_if(calls->second, [&](StepNumber number) {
      const LedgerEntry& entry = *find(number);
      return entry.state == EffectState::kFailed && !entry.retired && !keys_differ(entry.key, call.key) &&
             (tool == call.tool || !has_had_next(entry));
    });
    if (found != calls->second.end()) return find(*found);
  }
  return nullptr;
}

const LedgerEntry* Ledger::search(const CallIdentity& call, bool equal_arguments) const {
  for (const auto& [tool, calls] : left_over_) {
    const bool same_name = tool == call.tool;
    if (!same_name && (!call.is_defined || call.is_defined(tool))) continue;
    auto at = equal_arguments ? calls.lower_bound({call.arguments, kNoStep}) : calls.begin();
    for (; at != calls.end() && (!equal_arguments || at->first == call.arguments); ++at) {
      const LedgerEntry* entry = find(at->second);
      if (equal_arguments && (call.taken.contains(at->second) || entry->state == EffectState::kFailed))
        continue;
      const bool has_other_key = keys_differ(entry->key, call.key);
      // Equal arguments under another key may be the same call after an edit of `key`, so a person decides.
      const bool counts = !has_other_key || (!equal_arguments && entry->arguments == call.arguments);
      // So too for a namesake on an MCP server that is gone, which may have been renamed and moved at once.
      const bool is_namesake = !equal_arguments && without_server(tool) == without_server(call.tool);
      if (counts && (same_name || is_namesake || entry->endpoint == call.endpoint)) return entry;
    }
  }
  return nullptr;
}

LedgerEntry* Ledger::held_by(const Step& step) {
  const auto found = entries_.find(step.entry());
  return found != entries_.end() && found->second.holder == step.number ? &found->second : nullptr;
}

void Ledger::reindex(const LedgerEntry& entry) {
  if (entry.state == EffectState::kNone) {
    acted_.erase({entry.latest_tool, entry.arguments, entry.first});
  } else {
    acted_.emplace(entry.latest_tool, entry.arguments, entry.first);
  }
  if (entry.left_over()) {
    left_over_[entry.tool].emplace(entry.arguments, entry.first);
  } else if (const auto calls = left_over_.find(entry.tool); calls != left_over_.end()) {
    calls->second.erase({entry.arguments, entry.first});
  }
}

}  // namespace perdure
