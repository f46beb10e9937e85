#pragma once

// What goes with an agent task's prompt. Each attachment is a step, so it is read once, and a retry or a fork
// gets the same bytes whatever has become of their source.

#include "engine/replay/protocol.hpp"

namespace perdure {

// Returns whether all are in the journal. Otherwise it has asked for the others, or failed the attempt.
bool read_attachments(Decision& decision, Task& task, const AgentWork& work);

Result<void, Failure> finish_attachment(Decision& decision, Task& task, StepNumber step, ToolReply& reply);

}  // namespace perdure
