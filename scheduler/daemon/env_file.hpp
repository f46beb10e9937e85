#pragma once

#include <string>

#include "engine/base/result.hpp"
#include "operators/environment.hpp"

namespace perdure {

// NAME=VALUE lines. Errors are errors::kUsage, give the line, and never show a value.
Result<Environment::Variables> read_env_file(const std::string& path);

}  // namespace perdure
