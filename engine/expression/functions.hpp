#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include "engine/expression/regex.hpp"
#include "engine/expression/value.hpp"

namespace perdure {

struct BuiltinFunction {
  using Arguments = std::span<const Json* const>;
  static constexpr std::size_t kAnyNumber = std::numeric_limits<std::size_t>::max();

  std::string_view name;
  std::string_view parameters;  // For messages.
  std::size_t least_arguments = 0;
  std::size_t most_arguments = 0;
  // Null for default(), which the evaluator runs itself because its arguments may be missing.
  Computed<Json> (*call)(Arguments) = nullptr;
};

std::span<const BuiltinFunction> builtin_functions();

// The second argument of matches().
Computed<Regex> compile_matches_pattern(std::string_view pattern);

}  // namespace perdure
