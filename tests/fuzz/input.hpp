#pragma once

// How targets take an input apart. Inputs are text where they can be, so that seeds and findings can be read.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace perdure {

// Removes the text up to and including the separator, and returns what came before it.
inline std::string_view take_input_part(std::string_view& input, std::string_view separator = "\n") {
  const std::string_view part = input.substr(0, input.find(separator));
  input.remove_prefix(std::min(input.size(), part.size() + separator.size()));
  return part;
}

inline constexpr std::string_view kInputDivider = "\n====\n";

// The bytes as a network or a pipe might deliver them. The cuts follow from the bytes.
inline std::vector<std::string_view> cut_into_pieces(std::string_view bytes) {
  std::uint64_t state = 0;
  for (const char byte : bytes) state = state * 31 + static_cast<unsigned char>(byte);
  const std::uint64_t longest = std::uint64_t{1} << (state % 4 * 2);
  std::vector<std::string_view> pieces;
  while (!bytes.empty()) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    pieces.push_back(bytes.substr(0, 1 + (state >> 33U) % longest));
    bytes.remove_prefix(pieces.back().size());
  }
  return pieces;
}

}  // namespace perdure
