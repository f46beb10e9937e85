#pragma once

// An agent's `output_schema`.

#include <string>

#include "engine/dag/definition.hpp"

namespace perdure {

// The text inside the Markdown fence that surrounds all of it, if one does.
std::string_view without_code_fence(std::string_view text);

// The value in the text, or what is wrong with it in words that a model can act on. It may follow a <think>
// section, and stand in a Markdown fence.
Result<Json, std::string> read_typed_output(const OutputSchema& schema, std::string_view text);

// What the model is told. It enters the fingerprint of later requests, so its words never change.
std::string correction_for(std::string_view fault);

}  // namespace perdure
