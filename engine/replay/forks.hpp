#pragma once
// The only way to try a changed file on a past run would be to run it, with all its effects. A *fork* is a
// run that makes none. A step that its own journal does not have is put to the recording of its sources, in
// place of the questions about keys and approvals:
//
//   The step                      The sources have an equal one        They do not
//   a model's answer, or          is copied                            goes
//     an MCP server's list
//   a read, or a GET or HEAD      is copied                            is pretended, or else goes
//   a sleep                       is copied                            ends at once
//   a child run                   starts a fork of the source's        starts a fork with no source
//   a task named as `live`        goes                                 goes
//   anything else                 is copied                            is pretended, or else stops the task
//
// Calls are equal if their tools, arguments and rendered commands or requests are. A `command` or `shell`
// task counts as a read unless it says otherwise, but often acts, so it is among "anything else".
//
// What *stands in* for a step is recorded as a read with no key and no usage. So a fork's ledger has only its
// children, and its journal replays without the sources. People's answers are copied too, and nobody is
// asked: a read or a guardrail that needs an approval which the sources lack stops the task.

#include <optional>

#include "engine/replay/protocol.hpp"

namespace perdure {

// Returns nothing if the step is to go.
std::optional<Admission> admit_in_fork(Decision& decision, Task& task, StepRequest& request);

// Copies what a person said of the call or the guardrail's text, if anyone did. The last argument is as for
// review_approval().
void copy_approval(Decision& decision, Task& task, const StepRequest& request,
                   const std::function<std::string(const ToolResult&)>& destination_with);

// For a text that the guardrail holds for an approval. Unless it may pass, the attempt is failed.
bool passes_unasked(const Run& run, Task& task, const StepBegan& guardrail, std::string_view reason);

}  // namespace perdure
