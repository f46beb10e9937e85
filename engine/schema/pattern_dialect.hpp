#pragma once

// Schemas write patterns as JavaScript does. RE2 and PCRE2 each spell a few things differently.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace perdure {

enum class PatternDialect : std::uint8_t {
  kRe2,
  kRe2SyntaxOnly,  // Lookaheads become groups and counts become 1, so that RE2 can judge all the rest.
  kPcre2,
};

struct TranslatedPattern {
  std::string text;
  // PCRE2 counts to 65,535. A pattern with a larger count is right only for texts of this many characters.
  std::size_t longest_text = SIZE_MAX;
  std::size_t largest_minimum = 0;  // Of its counts.
};

TranslatedPattern translate_pattern(std::string_view source, PatternDialect dialect);

}  // namespace perdure
