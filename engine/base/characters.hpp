#pragma once

// The boundaries of characters in UTF-8, for code that cuts or counts text without decoding it.

namespace perdure {

constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

}  // namespace perdure
