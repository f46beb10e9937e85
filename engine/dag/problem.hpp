#pragma once

#include <cstdint>
#include <string>

#include "engine/base/names.hpp"

namespace perdure {

enum class Severity : std::uint8_t { kError, kWarning };
constexpr auto names_of(Severity) { return names("error", "warning"); }

// Something wrong in a file. Lines and columns count characters from 1.
struct Problem {
  std::string file;
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  Severity severity = Severity::kError;
  std::string message;
};

// `file:line:column: message`, with "warning: " before the message of a warning.
std::string describe(const Problem& problem);

}  // namespace perdure
