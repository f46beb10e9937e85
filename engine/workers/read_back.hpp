#pragma once

// The tool with which a model reads, in pages, what a compaction has left out. It is offered from the first
// compaction on. The engine answers it, and each page is journaled like any other read.

#include "engine/workers/conversation.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {

// Under a name that none of the agent's tools has.
ToolOffer read_back_offer(const Toolbox& tools);

// Nothing if the call is of another tool.
std::optional<PlannedCall> plan_read_back(const Task& task, const Conversation& conversation,
                                          const RequestedCall& call, StepPath path);

}  // namespace perdure
