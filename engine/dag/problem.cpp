#include "engine/dag/problem.hpp"

#include <fmt/core.h>

namespace perdure {

std::string describe(const Problem& problem) {
  return fmt::format("{}:{}:{}: {}{}", problem.file, problem.line, problem.column,
                     problem.severity == Severity::kWarning ? "warning: " : "", problem.message);
}

}  // namespace perdure
