#pragma once

// The effects of an answer happen in its order, and none follows one that came to nothing.

#include "engine/calls/model_call.hpp"
#include "tests/simulation/evidence.hpp"

namespace perdure {

// Judges a call as it reaches its tool. It is not yet among the evidence.
void check_order(Evidence& evidence, const Sending& call);

// Judges what the model is told of an answer's calls. Only here can equal calls be told apart.
void check_order(Evidence& evidence, const Utterance& answer,
                 const std::vector<std::shared_ptr<const ToolResult>>& results);

// The "error" that a result names, or nothing.
std::string error_in(const ToolResult& result);

}  // namespace perdure
