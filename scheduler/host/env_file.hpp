#pragma once

#include <string>
#include <string_view>

#include "engine/base/result.hpp"
#include "operators/environment.hpp"

namespace perdure {

// NAME=VALUE lines. Errors are errors::kUsage, give the line, and never show a value.
Result<Environment::Variables> read_env_file(const std::string& path);
// The same for a file's bytes. The path is for messages.
Result<Environment::Variables> parse_env_file(std::string_view bytes, std::string_view path);

}  // namespace perdure
