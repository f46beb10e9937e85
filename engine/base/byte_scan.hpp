#pragma once

// Scans that take eight bytes at a time. Every byte of a payload goes through them several times.

#include <cstdint>
#include <cstring>
#include <string_view>

namespace perdure {

inline constexpr std::uint64_t kOneInEachByte = 0x0101010101010101;
inline constexpr std::uint64_t kTopOfEachByte = 0x80 * kOneInEachByte;

// `limit` is 128 at most.
constexpr bool has_byte_below(std::uint64_t word, std::uint8_t limit) {
  return ((word - (limit * kOneInEachByte)) & ~word & kTopOfEachByte) != 0;
}

constexpr bool has_byte(std::uint64_t word, std::uint8_t byte) {
  return has_byte_below(word ^ (byte * kOneInEachByte), 1);
}

// The offset of the first eight bytes from `at` on that need a closer look, or of the last few.
template <class Test>
std::size_t skip_words_until(std::string_view text, std::size_t at, Test needs_look) {
  for (std::uint64_t word = 0; text.size() - at >= sizeof word; at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if (needs_look(word)) break;
  }
  return at;
}

}  // namespace perdure
