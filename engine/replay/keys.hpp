#pragma once

// A tool with a `key` acts once for each key, in all runs of its DAG. The ledgers say what became of each
// call; all that is kept across runs is which of them to look in.

#include <optional>
#include <vector>

#include "engine/state/run.hpp"

namespace perdure {

// An earlier call that acted, may have, or is acting now.
struct KeyedCall {
  CallOrigin origin;
  EffectState state = EffectState::kDone;  // In flight only while its task is running.
  std::string arguments_digest;
  Json arguments;
  std::shared_ptr<const ToolResult> result;
  bool retired = false;
  std::optional<Timestamp> sent_at;  // Most recently. Not known of a purged call.
};

// The calls of the tool with the key in one task's journal, the latest last. `origin` names that task.
std::vector<KeyedCall> keyed_calls_in(const StepLog& log, const CallOrigin& origin, const StepBegan& call,
                                      bool task_is_running);

// What the engine asks the runtime about keys.
class KeyBook {
 public:
  virtual ~KeyBook() = default;
  // Whether calls_with_key() can answer now. If not, the key is read, and wake_task() is then called.
  virtual bool look_up(const Run& run, const Task& task, const StepBegan& call) = 0;
  // The calls that any task made with the key of this one. The task that last sent one comes last.
  virtual Result<std::vector<KeyedCall>> calls_with_key(const Run& run, const Task& task,
                                                        const StepBegan& call) = 0;
  // wake_task() is to be called for the task once the `busy` call, which has the key of this one, ends.
  virtual void wake_after(const Run& run, const Task& task, const StepBegan& call, const CallOrigin& busy) = 0;
};

// What stands in the way of a call. At most one of the three holds.
struct KeyStanding {
  std::optional<KeyedCall> equal;     // It succeeded with equal arguments, so its result is this call's.
  std::optional<CallOrigin> busy;     // It is under way.
  std::optional<KeyedCall> conflict;  // The latest, which had other arguments or did not succeed.
};

Result<KeyStanding> standing_of_key(const Run& run, const Task& task, const StepBegan& call);

}  // namespace perdure
