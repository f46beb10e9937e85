#pragma once

// What the workers of a DAG's tasks have in common.

#include <functional>

#include "engine/replay/protocol.hpp"

namespace perdure {

// The task's inputs, rendered and recorded at its first attempt and kept until it is cleared. On an error
// the attempt is failed and the result is null.
const InputsRendered* kept_inputs(Decision& decision, Task& task,
                                  const std::function<Result<InputsRendered>(const Scope&)>& render);

// The wait of a task that has no agent. On an error the attempt is failed.
std::optional<WaitTarget> render_tasks_wait(Decision& decision, Task& task, const WaitDef& wait);
// Makes a tool's step one that ends with this wait.
void make_waiting(StepRequest& request, WaitTarget wait);
// Begins the one step of a task that has no agent. If a person has rejected it, the attempt is failed.
Admission begin_plain_task(Decision& decision, Task& task, StepRequest& request);

// Fails the attempt. But while the engine stops, a call that can be made again is left for when it goes on.
void fail_unless_suspending(Decision& decision, Task& task, Failure failure);

// Hands a step that was admitted to the runtime.
void send_tool_call(Decision& decision, Task& task, StepNumber step, ToolCall call);

// The record of a tool's reply, for one whose errors fail the attempt.
StepFinished end_of_call(const Task& task, StepNumber step, ToolReply& reply, bool errors_are_proof);

Result<Json> read_text_as(OutputFormat format, std::string_view text);
// The text, read as the task's `output` says.
Result<Json> read_output(const Task& task, std::string_view text);
// Gives the attempt that output.
Result<void> deliver_output(Task& task, std::string_view text);

}  // namespace perdure
