#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/content/file.hpp"

namespace perdure {

// Where the images and PDFs of a result go.
struct McpFiles {
  std::vector<NewFile>& kept;
  std::function<bool(std::string_view bytes)> is_left_out;
};

// A tool's result as text for the model, each part masked. It says what was left out, and where the result
// breaks the tool's outputSchema.
std::string text_of_mcp_result(const Json& result, const Json& tool,
                               const std::function<std::string(std::string text)>& mask,
                               const McpFiles& files);

bool is_mcp_error_result(const Json& result);

}  // namespace perdure
