#pragma once

#include <string>
#include <string_view>

namespace perdure {

// The lines that differ, each after "-" or "+", with up to three equal ones around them after a space. "@@"
// stands for the equal lines that are left out. Empty if the texts are equal.
std::string line_diff(std::string_view before, std::string_view after);

}  // namespace perdure
