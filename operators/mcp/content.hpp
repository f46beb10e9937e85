#pragma once

#include <functional>
#include <string>

#include "engine/base/json.hpp"

namespace perdure {

// A tool's result as text for the model, each part masked. It says what was left out, and where the result
// breaks the tool's outputSchema.
std::string text_of_mcp_result(const Json& result, const Json& tool,
                               const std::function<std::string(std::string text)>& mask);

bool is_mcp_error_result(const Json& result);

}  // namespace perdure
