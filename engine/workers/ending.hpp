#pragma once

#include "engine/replay/protocol.hpp"
#include "engine/workers/conversation.hpp"

namespace perdure {

// What an ended conversation gives its task or its caller, typed as the agent or the task says. If that is
// nothing, the attempt is failed, and an invalid final answer is withdrawn.
std::optional<Json> value_of_ending(Decision& decision, Task& task, const Conversation& conversation);

}  // namespace perdure
