#pragma once
// A step's request as lines for people, of which `replay` shows a diff.

#include <string>

#include "engine/replay/protocol.hpp"

namespace perdure {

// "the request to the model (support)" or "the call of issue_refund (support)".
std::string asked_label(const StepBegan& step);

// For a later turn of a conversation it has only what that adds.
std::string request_text(const Run& run, const Task& task, const StepRequest& request);

}  // namespace perdure
