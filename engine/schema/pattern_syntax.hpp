#pragma once

// The parts of a pattern that its translator and its own matcher must both read as RE2 does.

#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>

namespace perdure {

struct PatternCounts {
  static constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();

  std::size_t least = 0;
  std::size_t most = 0;
  std::size_t length = 0;  // Of their text.
};

// The {N}, {N,} or {N,M} that the text starts with. Any other brace stands for itself.
std::optional<PatternCounts> read_pattern_counts(std::string_view text);

// Inside a class, the length of the byte, escape or [:name:] that the text starts with.
std::size_t class_member_length(std::string_view text);

}  // namespace perdure
