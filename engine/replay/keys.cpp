#include "engine/replay/keys.hpp"

#include <algorithm>

namespace perdure {
namespace {

Timestamp time_of_last_send(const StepLog& log, const LedgerEntry& entry) {
  StepNumber send = entry.holder;
  while (send > entry.first && (log.step(send).entry() != entry.first || log.step(send).began.reused)) --send;
  return log.step(send).began_at;
}

// A task's leave to repeat a call covers the calls before it too, which it had already got past. The list
// goes by each task's latest call, so another task's may stand before one that it came after.
void drop_calls_under_leave(std::vector<KeyedCall>& calls, const Run& run, const Task& task) {
  const auto is_own = [&](const KeyedCall& call) {
    return call.origin.run_id == run.id && call.origin.task == task.number;
  };
  const auto retired = std::find_if(calls.rbegin(), calls.rend(),
                                    [&](const KeyedCall& call) { return call.retired && is_own(call); });
  if (retired == calls.rend()) return;
  const auto is_covered = [&, until = retired->sent_at](const KeyedCall& call) {
    return is_own(call) || (call.sent_at && call.sent_at < until);
  };
  calls.erase(std::remove_if(calls.begin(), retired.base(), is_covered), retired.base());
}

}  // namespace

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
                     log.arguments_of(first), entry->result, entry->retired, time_of_last_send(log, *entry)});
    calls.back().origin.step = entry->first;
  }
  return calls;
}

Result<KeyStanding> standing_of_key(const Run& run, const Task& task, const StepBegan& call) {
  PERDURE_CHECK(run.keys != nullptr);
  PERDURE_ASSIGN(std::vector<KeyedCall> calls, run.keys->calls_with_key(run, task, call));
  drop_calls_under_leave(calls, run, task);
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
