#include "engine/workers/effect_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "engine/base/text.hpp"
#include "engine/replay/call_rules.hpp"

namespace perdure {
namespace {

constexpr std::size_t kListedArgumentBytes = 300;

struct ListedEffect {
  std::string tool;
  std::size_t turn = 0;  // 0 for one of an earlier attempt.
  std::function<Json()> arguments;
  std::string_view state;
};

std::string_view state_in_words(bool is_done) { return is_done ? "done" : "may have acted"; }

std::vector<ListedEffect> effects_of(const Task& task, const Conversation& conversation) {
  const StepLog& log = *task.steps;
  const StepPath caller = conversation.path.caller();
  std::vector<ListedEffect> effects;
  if (conversation.session != nullptr) {
    for (const SessionEffect& effect : conversation.session->effects) {
      effects.push_back({effect.identity.tool.text(), effect.turn,
                         [&effect] { return effect.call.arguments; },
                         state_in_words(effect.call.state == EffectState::kDone)});
    }
  }
  const auto add = [&](const Step& step, bool is_done) {
    const std::size_t turn =
        conversation.compacted->given_turns + step.began.path.numbers().at(caller.numbers().size());
    effects.push_back({step.began.tool_id().text(), step.superseded ? 0 : turn,
                       [&log, &step] { return log.arguments_of(step); }, state_in_words(is_done)});
  };
  for (const Step& step : log.steps()) {
    if (step.began.kind() != StepKind::kTool || !step.began.path.is_within(caller) || step.began.only_waits())
      continue;
    if (const LedgerEntry* entry = log.ledger().find(step.entry()); entry != nullptr) {
      // One that was undone, or that a person has permitted again, is for the model to make.
      if (entry->holder == step.number && entry->may_stand() && !entry->has_permit)
        add(step, entry->state == EffectState::kDone);
    } else if (step.began.stand_in && step.replays()) {  // A fork has no ledger, and plays a run that has.
      const ToolDef* tool = tool_of(task.dag(), step.began);
      if (tool != nullptr && tool->effect != ToolEffect::kRead) add(step, !step.end.result->is_error);
    }
  }
  return effects;
}

}  // namespace

std::string list_effects(const Task& task, const Conversation& conversation,
                         std::optional<std::size_t> bytes) {
  const std::vector<ListedEffect> effects = effects_of(task, conversation);
  if (effects.empty()) return "None.\n";
  std::vector<std::string> lines;
  std::map<std::pair<std::string, std::string_view>, std::size_t> counted;
  for (const auto& [tool, turn, arguments_of, state] : std::views::reverse(effects)) {
    if (counted.empty()) {
      const std::string arguments = to_json(arguments_of());
      std::string line =
          fmt::format("- {}: {} {}: {}\n", turn == 0 ? "an earlier attempt" : fmt::format("turn {}", turn),
                      tool, bytes ? abbreviate(arguments, kListedArgumentBytes) : arguments, state);
      if (!bytes || line.size() <= *bytes) {
        if (bytes) *bytes -= line.size();
        lines.push_back(std::move(line));
        continue;
      }
    }
    ++counted[{tool, state}];
  }
  for (const auto& [kind, count] : counted)
    lines.push_back(
        fmt::format("- {} of {}: {}\n", count_of(count, "earlier call"), kind.first, kind.second));
  std::ranges::reverse(lines);
  return fmt::format("{}", fmt::join(lines, ""));
}

}  // namespace perdure
