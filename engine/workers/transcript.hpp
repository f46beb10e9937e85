#pragma once

#include <memory>
#include <string>

#include "engine/run/run.hpp"

namespace perdure {

// The start of an agent's conversation: its model, instructions and tools, rendered for this task.
Result<std::shared_ptr<Transcript>> open_transcript(const Run& run, const Task& task, const AgentDef& agent,
                                                    std::string prompt);

// The schema of an agent that is used as a tool.
const ToolDef& agent_as_tool();

}  // namespace perdure
