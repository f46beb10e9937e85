#include "engine/replay/keys.hpp"

#include <algorithm>
#include <set>

namespace perdure {
namespace {

// A task whose latest call did nothing stands last in the list with its older ones. A purged call has no
// time.
const KeyedCall& last_to_act(const std::vector<KeyedCall>& calls) {
  if (!calls.back().sent_at) return calls.back();
  return *std::ranges::max_element(calls.rbegin(), calls.rend(), {}, &KeyedCall::sent_at);
}

// A task's permit to repeat a call covers the calls before it too, which it had already got past. The list
// goes by each task's latest call, so another task's may stand before one that it came after.
void drop_permitted_calls(std::vector<KeyedCall>& calls, const Run& run, const Task& task) {
  const auto is_own = [&](const KeyedCall& call) {
    return call.origin.run_id == run.id && call.origin.task == task.number;
  };
  const auto permitted = std::find_if(calls.rbegin(), calls.rend(),
                                      [&](const KeyedCall& call) { return call.has_permit && is_own(call); });
  if (permitted == calls.rend()) return;
  const auto is_covered = [&, until = permitted->sent_at](const KeyedCall& call) {
    return is_own(call) || (call.sent_at && call.sent_at < until);
  };
  calls.erase(std::remove_if(calls.begin(), permitted.base(), is_covered), permitted.base());
}

}  // namespace

std::vector<KeyedCall> keyed_calls_in(const StepLog& log, const CallOrigin& origin, const CallIdentity& call,
                                      bool task_is_running) {
  std::vector<KeyedCall> calls;
  std::vector<const LedgerEntry*> entries = log.ledger().with_key(call.tool, call.key);
  std::ranges::sort(entries, {}, [&](const LedgerEntry* entry) { return log.last_send(*entry).number; });
  for (const LedgerEntry* entry : entries) {
    if (!entry->may_stand()) continue;
    const Step& first = log.step(entry->first);
    const bool is_unknown =
        (entry->state == EffectState::kInFlight && !task_is_running) || entry->is_being_undone;
    calls.push_back({origin, is_unknown ? EffectState::kUnknown : entry->state, entry->arguments,
                     log.arguments_of(first), is_unknown ? nullptr : entry->result, entry->has_permit,
                     log.last_send(*entry).began_at});
    calls.back().origin.step = entry->first;
  }
  return calls;
}

std::vector<CallIdentity> under_former_names(const std::vector<CallIdentity>& known, const Dag& dag,
                                             const CallIdentity& call) {
  std::vector<CallIdentity> formers;
  std::set<ToolId> tools{call.tool};
  std::set<std::string> endpoints{call.endpoint};
  for (std::size_t found = 0; found < tools.size() + endpoints.size();) {
    found = tools.size() + endpoints.size();
    for (const CallIdentity& other : known) {
      if (tools.contains(other.tool)) {
        endpoints.insert(other.endpoint);
      } else if (endpoints.contains(other.endpoint) && !is_still_defined(dag, other.tool)) {
        tools.insert(other.tool);
        formers.push_back({other.tool, call.arguments, other.endpoint, call.key});
      }
    }
  }
  return formers;
}

void add_former_calls(std::vector<KeyedCall>& calls, std::vector<KeyedCall> former) {
  for (KeyedCall& each : former) each.arguments_digest.clear();
  // A run that began before the rename may have acted last.
  const bool is_later = !calls.empty() && !former.empty() && former.back().sent_at > calls.back().sent_at;
  calls.insert(is_later ? calls.end() : calls.begin(), former.begin(), former.end());
}

Result<KeyStatus> status_of_key(const Run& run, const Task& task, const StepBegan& step) {
  const CallIdentity call = identity_of(step);
  PERDURE_CHECK(run.keys != nullptr);
  PERDURE_ASSIGN(std::vector<KeyedCall> calls, run.keys->calls_with_key(run, task, call));
  drop_permitted_calls(calls, run, task);
  // A call in doubt is not in the way of its own resend.
  const CallOrigin itself{run.id, task.number, task.id, step.continues()};
  std::erase_if(calls, [&](const KeyedCall& earlier) { return earlier.origin == itself; });

  const auto equal = std::ranges::find_if(calls, [&](const KeyedCall& earlier) {
    return earlier.state == EffectState::kDone &&
           likeness(call, earlier.arguments_digest, call.key) == Likeness::kEqual;
  });
  if (equal != calls.end()) return KeyStatus{.equal = *equal};
  const auto busy = std::ranges::find(calls, EffectState::kInFlight, &KeyedCall::state);
  if (busy != calls.end()) return KeyStatus{.busy = busy->origin};
  return calls.empty() ? KeyStatus() : KeyStatus{.conflict = last_to_act(calls)};
}

}  // namespace perdure
