#include "engine/steps/keys.hpp"

#include <algorithm>

namespace perdure {

std::vector<KeyedCall> keyed_calls_in(const StepLog& log, const CallOrigin& origin, const StepBegan& call,
                                      bool task_is_running) {
  std::vector<KeyedCall> calls;
  std::vector<const LedgerEntry*> entries = log.ledger().with_key(call.tool_id(), call.key);
  std::ranges::sort(entries, {}, &LedgerEntry::holder);
  for (const LedgerEntry* entry : entries) {
    if (entry->state == EffectState::kNone) continue;
    const Step& first = log.step(entry->first);
    const bool is_lost = entry->state == EffectState::kInFlight && !task_is_running;
    calls.push_back({origin, is_lost ? EffectState::kUnknown : entry->state, entry->arguments,
                     log.arguments_of(first), entry->result, entry->retired});
    calls.back().origin.step = entry->first;
  }
  return calls;
}

Result<KeyStanding> standing_of_key(const Run& run, const Task& task, const StepBegan& call) {
  PERDURE_CHECK(run.keys != nullptr);
  PERDURE_ASSIGN(std::vector<KeyedCall> calls, run.keys->calls_with_key(run, task, call));
  // A task's leave to repeat a call covers the calls before it too, which it had already got past.
  const auto retired = std::find_if(calls.rbegin(), calls.rend(), [&](const KeyedCall& earlier) {
    return earlier.retired && earlier.origin.run_id == run.id && earlier.origin.task == task.number;
  });
  calls.erase(calls.begin(), retired.base());
  // A call in doubt is not in the way of its own resend.
  const CallOrigin itself{run.id, task.number, task.id, call.continues};
  std::erase_if(calls, [&](const KeyedCall& earlier) { return earlier.origin == itself; });

  const auto equal = std::ranges::find_if(calls, [&](const KeyedCall& earlier) {
    return earlier.state == EffectState::kDone && earlier.arguments_digest == call.fingerprint.front().digest;
  });
  if (equal != calls.end()) return KeyStanding{.equal = *equal};
  const auto busy = std::ranges::find(calls, EffectState::kInFlight, &KeyedCall::state);
  if (busy != calls.end()) return KeyStanding{.busy = busy->origin};
  return calls.empty() ? KeyStanding() : KeyStanding{.conflict = calls.back()};
}

}  // namespace perdure
