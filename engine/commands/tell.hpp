#pragma once

// A message is kept with its task, and the agent gets it with the first request that is not replayed
// (engine/workers/messages.hpp).

#include <string_view>

#include "engine/state/run.hpp"

namespace perdure {

Result<void> check_can_be_told(const Run& run, const Task& task, std::string_view text);

}  // namespace perdure
