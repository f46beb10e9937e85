#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/calls/target.hpp"

namespace perdure {

// The value as a piece of this kind inserts it.
std::string spell_secret(std::string_view value, PieceKind kind);

// No spelling is longer than the value by more than this factor.
inline constexpr std::size_t kLongestSpellingOfAByte = 13;

struct SpellingMatch {
  std::size_t size = 0;    // Of the longest spelling that the text starts with, or 0.
  bool undecided = false;  // The text ends inside a spelling.
};

// Libraries differ in what they escape, so each character may be spelt in a way of its own: as it is,
// percent-encoded once or twice, or JSON-escaped up to three times.
SpellingMatch match_spelling(std::string_view value, std::string_view text);

// The bytes that a spelling of the value can start with.
std::string first_bytes_of_spellings(std::string_view value);

}  // namespace perdure
