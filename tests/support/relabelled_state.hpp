#pragma once

#include <string>

namespace perdure {

// A library State's JSON, marked as format 1. It is apart from the library's tests, whose names clash with
// the engine's.
std::string state_in_format_1(const std::string& json);

}  // namespace perdure
