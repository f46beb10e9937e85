#pragma once

// A person who approves a call must get what they saw, once, however often the task starts again. So an
// approval is a step at its call's path, and replays like any other. It covers that call only: the agent, the
// tool, the rendered command or request, and the arguments. If any of those changes before the call has run,
// the approval is withdrawn and the person is asked again.
//
// Approved, it has succeeded, with the edited arguments as its result if there are any. Rejected, it has
// errored, and its result is what the model is told. A guardrail's approval is the same, at the guardrail's
// path, and covers one verdict on one text.

#include "engine/replay/precedents.hpp"
#include "engine/replay/protocol.hpp"

namespace perdure {

// To be called with a call's request as the model made it, before it is begun. Withdraws an approval that no
// longer covers the call, and returns the arguments that a person put in their place, as JSON, or null.
// `destination_with` gives the destination that the call now has with such arguments.
std::shared_ptr<const ToolResult> review_approval(
    Decision& decision, Task& task, const StepRequest& request,
    const std::function<std::string(const ToolResult&)>& destination_with = {});

// Makes a request that was planned with a person's arguments stand for the call as it was `unedited`.
void note_edit(StepRequest& request, Fingerprint unedited, std::shared_ptr<const ToolResult> edit);

// Plans a call as it is to be made. `plan(edit)` returns something that has a `request`, for the arguments
// that a person gave, or for those first asked if `edit` is null.
template <class Planner>
auto plan_as_approved(Decision& decision, Task& task, const Planner& plan) {
  auto asked = plan(nullptr);
  auto edit = review_approval(decision, task, asked.request, [&](const ToolResult& arguments) {
    const StepRequest request = plan(&arguments).request;
    return request.destination ? request.destination() : std::string();
  });
  if (!edit) return asked;
  auto edited = plan(edit.get());
  note_edit(edited.request, std::move(asked.request.step.fingerprint), std::move(edit));
  return edited;
}

// What the model is told of a call that ran with a person's arguments.
std::shared_ptr<const ToolResult> edited_result(const ToolResult& arguments, const ToolResult& result);

bool has_open_interrupt(const Run& run, const Task& task, const Step& step);
// Whether a request to approve the call is open. Then it waits for the answer, whatever else has changed.
bool is_being_asked(const Run& run, const Task& task, const StepPath& path);
bool is_approved(const StepLog& log, const StepPath& path);
// The rejection that stands in for the call's result, or null.
const Step* rejection_of(const StepLog& log, const StepPath& path);

// Asks a person, unless one is being asked already. Under `on_interrupt: fail` that stops the attempt.
void request_approval(Decision& decision, Task& task, const StepRequest& request,
                      std::optional<Precedent> precedent = std::nullopt);

// The record of an interrupt about the step, but for when it expires.
InterruptRaised interrupt_about(const Run& run, const Task& task, InterruptKind kind, const Step& step,
                                std::string reason);
std::optional<Duration> interrupt_timeout(const Task& task, const StepBegan& step);
// Does nothing if an interrupt about the step is open.
void raise_interrupt(Decision& decision, Task& task, InterruptKind kind, const Step& step, std::string reason,
                     std::optional<EarlierCall> earlier = std::nullopt);

}  // namespace perdure
