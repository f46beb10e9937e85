#pragma once

// A ledger knows only its own task, but a second run can be about the same order or invoice. A tool with a
// `key` therefore acts once for each key, in all runs of its DAG. The first of these that there is decides a
// call:
//
//   An earlier call with the key that    The new call
//   succeeded, with equal arguments      takes its result, and nothing is sent
//   is under way                         waits until that one has ended, and is judged again
//   acted or may have                    needs approval, and the latest such call is shown
//
// A call that provably did not act, or was undone, counts for nothing. The ledgers say what became of each
// call; all that is kept across runs is which of them to look in.

#include <optional>
#include <vector>

#include "engine/replay/matching.hpp"
#include "engine/state/run.hpp"

namespace perdure {

// An earlier call that acted, may have, or is acting now.
struct KeyedCall {
  CallOrigin origin;
  EffectState state = EffectState::kDone;  // In flight only while its task is running.
  std::string arguments_digest;
  Json arguments;
  std::shared_ptr<const ToolResult> result;
  bool has_permit = false;
  std::optional<Timestamp> sent_at;  // Most recently. Not known of a purged call.
  std::string reused_by;             // The first other run that took its result, if any has.
};

// The calls of the tool with the key in one task's journal, the latest last. `origin` names that task.
std::vector<KeyedCall> keyed_calls_in(const StepLog& log, const CallOrigin& origin, const CallIdentity& call,
                                      bool task_is_running);

// Keys go by a tool's id, so a renamed tool would find none of its calls. This gives the call as each of the
// `known` tools would make it that the DAG no longer has, and that shared a command or URL with this tool or
// with another such. Only `tool` and `endpoint` are read of those.
std::vector<CallIdentity> under_former_names(const std::vector<CallIdentity>& known, const Dag& dag,
                                             const CallIdentity& call);
// Adds the calls that were made under one such name. A tool that took over another's command or URL may do
// something else with it, so none of them is taken for an equal call: it is shown to a person.
void add_former_calls(std::vector<KeyedCall>& calls, std::vector<KeyedCall> former);

// What the engine asks the runtime about keys.
class KeyBook {
 public:
  virtual ~KeyBook() = default;
  // Whether calls_with_key() can answer now. If not, the key is read, and wake_task() is then called.
  virtual bool look_up(const Run& run, const Task& task, const CallIdentity& call) = 0;
  // The calls that any task made with the key of this one. The task that last sent one comes last.
  virtual Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                        const CallIdentity& call) = 0;
  // wake_task() is to be called for the task once the `busy` call, which has the key of this one, ends.
  virtual void wake_after(const Run& run, const Task& task, const CallIdentity& call,
                          const CallOrigin& busy) = 0;
};

// What stands in the way of a call. At most one of the three holds.
struct KeyStatus {
  std::optional<KeyedCall> equal;     // It succeeded with equal arguments, so its result is this call's.
  std::optional<CallOrigin> busy;     // It is under way.
  std::optional<KeyedCall> conflict;  // The latest, which had other arguments or did not succeed.
};

// The step must be that of a tool with a key.
Result<KeyStatus> status_of_key(const Run& run, const Task& task, const StepBegan& step);

}  // namespace perdure
