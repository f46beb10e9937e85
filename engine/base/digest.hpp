#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace perdure {

using Digest = std::array<std::uint8_t, 32>;

// SHA-256 of the parts, joined with nothing between them.
Digest sha256(std::initializer_list<std::string_view> parts);

std::string to_hex(std::span<const std::uint8_t> bytes);
std::string_view as_chars(std::span<const std::uint8_t> bytes);

}  // namespace perdure
