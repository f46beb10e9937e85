#include "engine/replay/precedents.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/replay/session.hpp"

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
  return {std::move(reason),
          EarlierCall{entry.first, entry.tool.text(), log.arguments_of(log.step(entry.first)),
                      result_to_show(entry.result)}};
}

Precedent precedent_of_repeat(const StepLog& log, const LedgerEntry& earlier, std::string_view which) {
  return precedent_in(log, earlier,
                      fmt::format("{} {} in step {} (a tool that may be called again freely says `repeat: "
                                  "allow`, or `effect: read` if it changes nothing)",
                                  which, how_it_went(earlier.state), earlier.first));
}

Precedent precedent_of_left_over(const StepLog& log, const LedgerEntry& left, const StepBegan& call) {
  std::string reason = fmt::format("it {} in step {}", how_it_went(left.state), left.first);
  if (left.tool != call.tool_id()) {
    reason += ", as " + left.tool.text();
  } else if (left.state != EffectState::kFailed) {
    reason += call.key().empty() ? ", with other arguments" : ", with other arguments or another key";
  }
  Precedent precedent = precedent_in(log, left, std::move(reason));
  precedent.is_left_over = true;
  return precedent;
}

Precedent precedent_in_session(const SessionEffect& effect, const StepBegan& call) {
  const KeyedCall& earlier = effect.call;
  const CallOrigin& origin = earlier.origin;
  const bool is_equal = earlier.arguments_digest == identity_of(call).arguments;
  return {fmt::format(
              "{} {} earlier in this session, in run {}, task {}, step {} (a tool that may be called again "
              "freely says `repeat: allow`)",
              is_equal ? "an equal call" : "a call of this tool", how_it_went(earlier.state), origin.run_id,
              origin.task_id, origin.step),
          EarlierCall{origin.step, effect.identity.tool.text(), earlier.arguments,
                      result_to_show(earlier.result), origin.run_id, origin.task_id},
          origin, earlier.sent_at};
}

Precedent precedent_of_item(const Task& predecessor) {
  return {fmt::format(
      "{} has acted and its item, {}, is no longer in the list; with no `for_each_key`, this item may be the "
      "same one, changed",
      predecessor.id, abbreviate(to_json(predecessor.item), 300))};
}

}  // namespace

Precedent precedent_of_key(const KeyedCall& earlier, const StepBegan& call) {
  const CallOrigin& origin = earlier.origin;
  return {fmt::format("it {} for the key {} in run {}, task {}, step {}{}", how_it_went(earlier.state),
                      to_json(Json(abbreviate(call.key(), 100))), origin.run_id, origin.task_id, origin.step,
                      earlier.result ? ", with other arguments" : ""),
          EarlierCall{origin.step, call.name, earlier.arguments, result_to_show(earlier.result),
                      origin.run_id, origin.task_id},
          origin, earlier.sent_at};
}

std::optional<Precedent> find_precedent(const Run& run, const Task& task, const StepBegan& call,
                                        bool may_repeat) {
  const StepLog& log = *task.steps;
  if (!call.acts() || call.only_waits() || task.is_undo() || was_sent(log.ledger(), call))
    return std::nullopt;
  const LedgerSearch search(log.ledger(), task.dag(), call);
  const bool asks_about_repeats = call.is_models_call() && !may_repeat;
  const LedgerEntry* equal = asks_about_repeats ? search.latest_with_equal_arguments() : nullptr;
  if (equal != nullptr && equal->has_permit) equal = nullptr;
  if (equal != nullptr && call.key().empty()) {
    Precedent precedent = precedent_of_repeat(log, *equal, "an equal call");
    precedent.origin = CallOrigin{run.id, task.number, task.id, equal->first};
    return precedent;
  }
  if (const LedgerEntry* left = search.similar_left_over()) return precedent_of_left_over(log, *left, call);
  if (equal != nullptr) return precedent_of_repeat(log, *equal, "an equal call");
  if (const LedgerEntry* failed = asks_about_repeats ? search.broken_off() : nullptr)
    return precedent_of_repeat(log, *failed, "an earlier call");
  const SessionHistory* session = asks_about_repeats ? task.attempt->session.get() : nullptr;
  if (const SessionEffect* effect =
          session != nullptr ? session->precedent_of(task.dag(), identity_of(call)) : nullptr)
    return precedent_in_session(*effect, call);
  // A key names the effect whatever the item looks like.
  if (task.predecessor != nullptr && call.key().empty()) return precedent_of_item(*task.predecessor);
  return std::nullopt;
}

}  // namespace perdure
