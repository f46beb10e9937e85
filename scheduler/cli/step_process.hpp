#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/calls/tool_call.hpp"

namespace perdure {

struct StepProcessEnd {
  ToolReply reply;
  int exit_code = 0;  // As a shell would give it.
};

// Runs the command of `perdure step` and captures its standard output. It stays in this session, so it ends
// with the task. Without `input` it inherits standard input. A signal to stop is passed on, leaves the
// outcome unknown, and keeps any later command from starting.
StepProcessEnd run_step_process(const std::vector<std::string>& command,
                                const std::optional<std::string>& input);

}  // namespace perdure
