#pragma once

// A summary may forget an effect or make one up, so a model whose turns are summarized also gets their
// effects from the ledger.

#include <optional>
#include <string>

#include "engine/workers/conversation.hpp"

namespace perdure {

// A line for each call of the conversation, or within one, that stands or may, oldest first. With `bytes`,
// long arguments are cut, and the calls that do not fit are counted by tool.
std::string list_effects(const Task& task, const Conversation& conversation,
                         std::optional<std::size_t> bytes);

}  // namespace perdure
