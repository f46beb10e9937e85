#pragma once

// Calling a program's code, and turning what it returns or throws into a reply with secrets masked.

#include "engine/calls/model_call.hpp"
#include "engine/calls/tool_call.hpp"
#include "scheduler/library/program.hpp"

namespace perdure {

// A tool, its check or undo, or a guardrail.
ToolReply call_in_program(const Program& program, const ToolCall& call);
ModelReply ask_in_program(const Program& program, const Transcript& transcript);

}  // namespace perdure
