#pragma once

// What the environment of a task's process says about its steps and its gateway.

#include <string_view>

#include "engine/calls/tool_call.hpp"
#include "operators/environment.hpp"

namespace perdure {

// Adds to `own`, which has what the task sets. `inherited` is the engine's environment.
Result<void> add_worker_variables(const ToolCall& call, const Environment::Variables& inherited,
                                  Environment::Variables& own);

// Whether a variable of the engine's must not be handed on to the call's process.
bool is_withheld(const ToolCall& call, const Environment::Variables& inherited, std::string_view name);

}  // namespace perdure
