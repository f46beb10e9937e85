#pragma once

#include "engine/base/json.hpp"
#include "engine/dag/problem.hpp"

namespace perdure {

inline JsonObject problem_view(const Problem& problem) {
  return {{"file", problem.file},
          {"line", problem.line},
          {"column", problem.column},
          {"severity", name_of(problem.severity)},
          {"message", problem.message}};
}

}  // namespace perdure
