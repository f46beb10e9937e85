#include "engine/base/json_surrogates.hpp"

#include <charconv>

namespace perdure {
namespace {

constexpr std::size_t kUnicodeEscapeBytes = 6;

enum class SurrogateHalf : std::uint8_t { kNone, kHigh, kLow };

SurrogateHalf surrogate_escaped_at(std::string_view json, std::size_t at) {
  const std::string_view escape = json.substr(at, kUnicodeEscapeBytes);
  if (!escape.starts_with("\\u")) return SurrogateHalf::kNone;
  unsigned unit = 0;
  std::from_chars(escape.data() + 2, escape.data() + escape.size(), unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return SurrogateHalf::kNone;
  return unit < 0xDC00 ? SurrogateHalf::kHigh : SurrogateHalf::kLow;
}

}  // namespace

std::string mend_surrogates(std::string json) {
  for (std::size_t at = 0; (at = json.find('\\', at)) != std::string::npos; at += 2) {
    const SurrogateHalf half = surrogate_escaped_at(json, at);
    if (half == SurrogateHalf::kHigh &&
        surrogate_escaped_at(json, at + kUnicodeEscapeBytes) == SurrogateHalf::kLow) {
      at += kUnicodeEscapeBytes;
    } else if (half != SurrogateHalf::kNone) {
      json.replace(at, kUnicodeEscapeBytes, "\\ufffd");
    }
  }
  return json;
}

}  // namespace perdure
