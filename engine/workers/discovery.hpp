#pragma once

// Asking MCP servers for their tools. Each list is a step, and stands until the task is cleared.

#include <vector>

#include "engine/replay/protocol.hpp"

namespace perdure {

// Asks each server that the agent can reach, unless its list is in the journal. Returns whether all of them
// are.
bool discover_tools(Decision& decision, Task& task, const AgentDef& agent);

// Records a server's list, less the tools that the file does not allow, or returns why there is none.
Result<void, Failure> finish_discovery(Decision& decision, Task& task, StepNumber step,
                                       const ToolReply& reply);

// The list that the journal has for the server. Each entry has a name of its own.
JsonArray discovered_tools(const StepLog& log, std::string_view server);

}  // namespace perdure
