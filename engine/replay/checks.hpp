#pragma once

// A `once` call with an unknown outcome stops its attempt. If the call has a `check`, nobody is asked yet:
// the attempt is suspended, and goes on with nothing but its checks until each has ended. Then the task
// replays as it does after a person's `resolve`.
//
//   The check says                              What follows
//   that the call ran                           the call has its result
//   that it did not, and it can still land      the check is tried again, at the latest when it no longer can
//   that it did not, and it can no longer land  the call is sent again, under its idempotency key
//   neither or both, or gives no reply          the check is tried again, up to its `tries`; then a person is
//                                               asked
//
// A call can land until its timeout has passed since it was found to be cut off. A check's own time does not
// count toward its task's `timeout`. A run that is stopping waits for its checks, but whoever cancels is
// there to be asked, so then each has one try, unless an undo is to follow. A child that its parent
// cancels has as much time as the parent.

#include "engine/replay/call_rules.hpp"
#include "engine/state/decision.hpp"

namespace perdure {

enum class CheckVerdict : std::uint8_t { kRan, kNotRan, kNotYet, kUnclear };
constexpr auto names_of(CheckVerdict) { return names("ran", "not_ran", "not_yet", "unclear"); }

// For a `once` call with an unknown outcome: begins its check, or asks a person. Stops the attempt.
void doubt_call(Decision& decision, Task& task, const Step& call, std::string reason);

// `task` runs the check. It is the call's own, or the undo task.
void begin_check(Decision& decision, Task& task, const Task& owner, const Step& call, std::string reason);
// Ends the check, and if the task cannot go on without a verdict, asks a person. `said` ends a sentence about
// the check. The steps need not be loaded.
void give_up_check(Decision& decision, Task& task, const CheckBegan& check, std::string_view said);
bool has_time_for_checks(const Run& run);
// For a task that has no attempt under way and would otherwise end. Returns whether it stays for its checks.
bool stay_for_checks(Decision& decision, Task& task, Duration time_used,
                     std::optional<Timestamp> next_try = std::nullopt);

// Whether the step stands for a call that may or may not have acted.
bool is_in_doubt(const StepLog& log, const Step& call);
Timestamp can_land_until(const Run& run, const Task& task, const Step& call);
// Records what a check or a person has found. Without a result, the call did not run.
void settle_call(Decision& decision, Task& owner, const Step& call, std::shared_ptr<const ToolResult> result);

// The result of a check's step. `evidence` is what the reply said, or why there was none.
std::shared_ptr<const ToolResult> check_result(CheckVerdict verdict, std::string_view evidence);
std::optional<CheckVerdict> verdict_of(const Step& check);
std::string evidence_of(const Step& check);
// The tries that this log has for the call since its last step of another kind, the latest first.
std::vector<const Step*> latest_tries(const StepLog& log, TaskNumber task, StepNumber call);

}  // namespace perdure
