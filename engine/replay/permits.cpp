#include "engine/replay/permits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace perdure {
namespace {

using ToolNames = std::map<ToolId, std::set<std::string>>;

ToolNames names_of_tools(const Ledger& ledger) {
  ToolNames names;
  std::map<std::string_view, std::set<ToolId>> namesakes;
  for (const auto& entry : ledger.entries()) {
    const ToolId& tool = entry.second.tool;
    if (names.contains(tool)) continue;
    names[tool] = std::set<std::string>{tool.text(), std::string(tool.defined_as())};
    namesakes[tool.name()].insert(tool);
  }
  for (const auto& [bare, tools] : namesakes) {
    if (tools.size() == 1) names[*tools.begin()].emplace(bare);
  }
  return names;
}

std::set<std::string> names_of_call(const LedgerEntry& entry, const ToolNames& tools) {
  std::set<std::string> names = tools.at(entry.tool);
  for (const std::string& name : tools.at(entry.tool)) names.insert(fmt::format("{}:{}", name, entry.first));
  return names;
}

// A plain task that failed is not among these: it runs again whenever a person asks.
bool is_failed_step(const StepLog& log, const LedgerEntry& entry) {
  return entry.state == EffectState::kFailed && !log.step(entry.first).began.agent.empty();
}

// An idempotent call that is left over in doubt counts, since nothing else could free it.
bool is_settled(const StepLog& log, const LedgerEntry& entry) {
  return entry.state == EffectState::kDone || is_failed_step(log, entry) ||
         (entry.left_over() &&
          (entry.awaits_event || log.step(entry.holder).began.effect() != ToolEffect::kOnce));
}

struct SettledCalls {
  std::vector<StepNumber> named;
  std::vector<StepNumber> others;
};

SettledCalls settled_calls_without_permit(const StepLog& log, const RepeatedEffects& named) {
  const ToolNames tools = names_of_tools(log.ledger());
  const auto is_named = [&](const LedgerEntry& entry) {
    // Its sender will not send it again, so a signal is given up only by name.
    if (!named || named->empty()) return named.has_value() && entry.role != WaitRole::kSignal;
    const std::set<std::string> names = names_of_call(entry, tools);
    return std::ranges::any_of(*named, [&](const std::string& name) { return names.contains(name); });
  };
  SettledCalls calls;
  for (const auto& [number, entry] : log.ledger().entries()) {
    if (is_settled(log, entry) && !entry.has_permit)
      (is_named(entry) ? calls.named : calls.others).push_back(number);
  }
  return calls;
}

}  // namespace

std::set<std::string> names_of_calls(const Ledger& ledger) {
  const ToolNames tools = names_of_tools(ledger);
  std::set<std::string> names;
  for (const auto& entry : ledger.entries()) names.merge(names_of_call(entry.second, tools));
  return names;
}

std::vector<StepNumber> calls_left_unpermitted(const StepLog& log, const RepeatedEffects& named) {
  return settled_calls_without_permit(log, named).others;
}

bool keeps_effects(const Task& task, const RepeatedEffects& named) {
  const StepLog& log = *task.steps;
  const std::vector<StepNumber> permitted = settled_calls_without_permit(log, named).named;
  return task.attempt || std::ranges::any_of(log.ledger().entries(), [&](const auto& each) {
           const LedgerEntry& entry = each.second;
           const bool counts =
               entry.state == EffectState::kFailed ? is_failed_step(log, entry) : entry.may_stand();
           return counts && !(entry.has_permit && entry.orphaned) &&
                  !std::ranges::binary_search(permitted, entry.first);
         });
}

std::vector<StepNumber> grant_permits(Decision& decision, Task& task, const RepeatedEffects& named) {
  if (!named) return {};
  std::vector<StepNumber> granted = settled_calls_without_permit(*task.steps, named).named;
  if (!granted.empty()) decision.record(task, RepeatPermits{granted});
  return granted;
}

void revoke_unused_permits(Decision& decision, Task& task) {
  std::vector<StepNumber> unused;
  for (const auto& [number, entry] : task.steps->ledger().entries()) {
    if (entry.has_permit && !entry.orphaned) unused.push_back(number);
  }
  if (!unused.empty()) decision.record(task, RepeatPermits{.entries = std::move(unused), .revoked = true});
}

}  // namespace perdure
