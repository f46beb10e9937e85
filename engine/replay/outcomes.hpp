#pragma once

// A call that does not succeed may still have acted, and to send it again would then repeat its effect. This
// file says what is recorded for such a call, from what its reply proves, and what may be done about it.
//
//   The reply (Delivery)          Read       `idempotent` or `once`
//   never left                    not sent   not sent: it is free to run again
//   proves that it did not act    failed     failed: it is free to run again
//   is the tool's own error       failed     failed, with `own_failure` unless the tool says `on_error: fail`
//   never came: it was cut off    failed     unknown
//
// An unknown `idempotent` call is resent under its idempotency key, twice in an attempt, and stays in doubt
// until a resend succeeds. An unknown `once` call is never resent: the attempt stops, and a person says
// whether it ran. After an own failure, a model's next call of the tool may need approval (precedents.hpp). A
// failure that a model is told of is *kept*: it is recorded as `errored`, and replays instead of running
// again.

#include <memory>
#include <optional>

#include "engine/calls/tool_call.hpp"
#include "engine/state/run.hpp"

namespace perdure {

// For a call that no reply ended: the engine, the task's process or the connection died, or it timed out.
StepOutcome outcome_when_cut_off(const Step& step);

// The record of a call that did not succeed, with no result.
StepFinished end_of_failed_call(const Step& step, Delivery delivery, bool errors_are_proof, Failure failure);

// The record of a task's own process that ended because one of its steps had to wait. It will be started
// again, so if it may act only once a person is asked first, however it exited.
StepFinished end_of_interrupted_process(const Step& step, Delivery exit);

// Whether the attempt's own stop ended the call. That says nothing of the tool, so no model is told of it.
bool was_cut_off_by_stop(const Task& task, Delivery delivery);

// An error that takes the place of a call's result, and replays as one. A model that was told of an error
// must be told the same again, or its later answers would no longer fit the conversation.
struct KeptError {
  std::shared_ptr<const ToolResult> result;
  std::optional<Failure> failure;  // What the record says of it beside that.
};
// For a call of the built-in agent, which ended like this.
bool agent_keeps_error(const Task& task, const StepFinished& end, Delivery delivery, OnError on_error);
// For an external call. One that has no parent is a program's, whose error is kept only to stop a second
// effect.
bool process_keeps_error(const Step& step, const StepFinished& end, bool has_parent, OnError on_error);

// What is recorded in place of `reported`. If an earlier send of the call is in doubt, an error says nothing
// of that one: a 409 may even mean that it is still at work. So the outcome is unknown, and no error is kept.
StepFinished end_to_record(const StepLog& log, StepFinished reported, std::optional<KeptError> kept);

// The wait before a step that has just been finished is sent again in this attempt, if it is to be.
std::optional<Duration> resend_delay(const Task& task, const Step& step, unsigned resends_so_far);

}  // namespace perdure
