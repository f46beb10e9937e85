#include "engine/replay/precedents.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

std::optional<std::string> result_to_show(const std::shared_ptr<const ToolResult>& result) {
  constexpr std::size_t kEarlierResultBytes = 2000;
  return result ? std::optional(abbreviate(result->content, kEarlierResultBytes)) : std::nullopt;
}

std::string_view how_it_went(EffectState state) {
  if (state == EffectState::kDone) return "already ran";
  if (state == EffectState::kInFlight) return "is running";
  return state == EffectState::kFailed ? "may have acted before it failed" : "may have run";
}

Precedent precedent_in(const StepLog& log, const LedgerEntry& entry, std::string reason) {
  // Its error is what a person has to go by.
  if (const StepFinished& end = log.step(entry.holder).end; end.own_failure && end.result)
    reason += fmt::format(". It said: {}", abbreviate(end.result->content, 500));
  return {std::move(reason), EarlierCall{entry.first, entry.tool, log.arguments_of(log.step(entry.first)),
                                         result_to_show(entry.result)}};
}

Precedent precedent_of_repeat(const StepLog& log, const LedgerEntry& earlier, std::string_view which) {
  return precedent_in(log, earlier,
                      fmt::format("{} {} in step {} (a tool that may be called again freely says `repeat: "
                                  "allow`, or `effect: read` if it changes nothing)",
                                  which, how_it_went(earlier.state), earlier.first));
}

}  // namespace

Precedent precedent_of_key(const KeyedCall& earlier, const StepBegan& call) {
  const CallOrigin& origin = earlier.origin;
  return {fmt::format("it {} for the key {} in run {}, task {}, step {}{}", how_it_went(earlier.state),
                      to_json(Json(abbreviate(call.key, 100))), origin.run_id, origin.task_id, origin.step,
                      earlier.result ? ", with other arguments" : ""),
          EarlierCall{origin.step, call.name, earlier.arguments, result_to_show(earlier.result),
                      origin.run_id, origin.task_id}};
}

std::optional<Precedent> left_over_precedent(const StepLog& log, const StepBegan& call,
                                             const CallIdentity& identity) {
  const LedgerEntry* left = log.ledger().any_left_over(identity);
  if (left == nullptr) return std::nullopt;
  std::string reason = fmt::format("it {} in step {}", how_it_went(left->state), left->first);
  if (left->tool != call.tool_id()) {
    reason += ", as " + left->tool;
  } else if (left->state != EffectState::kFailed) {
    reason += call.key.empty() ? ", with other arguments" : ", with other arguments or another key";
  }
  return precedent_in(log, *left, std::move(reason));
}

std::optional<Precedent> equal_precedent(const StepLog& log, const CallIdentity& call) {
  const LedgerEntry* equal = log.ledger().latest_equal(call);
  if (equal == nullptr || equal->retired) return std::nullopt;
  return precedent_of_repeat(log, *equal, "an equal call");
}

std::optional<Precedent> repeated_precedent(const StepLog& log, const CallIdentity& call) {
  if (auto equal = equal_precedent(log, call)) return equal;
  const LedgerEntry* failed = log.ledger().broken_off(call);
  if (failed == nullptr) return std::nullopt;
  return precedent_of_repeat(log, *failed, "an earlier call");
}

std::optional<Precedent> item_precedent(const Task& task, const StepBegan& call) {
  // A key names the effect whatever the item looks like.
  if (task.predecessor == nullptr || !call.key.empty()) return std::nullopt;
  return Precedent{fmt::format(
      "{} has acted and its item, {}, is no longer in the list; with no `for_each_key`, this item may be the "
      "same one, changed",
      task.predecessor->id, abbreviate(to_json(task.predecessor->item), 300))};
}

}  // namespace perdure
