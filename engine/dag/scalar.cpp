#include "engine/dag/scalar.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>

namespace perdure {
namespace {

enum class NumberSpelling : std::uint8_t { kNone, kDecimal, kHex, kOctal, kFloat, kNotFinite };

bool is_spelt_as(std::string_view text, std::initializer_list<std::string_view> spellings) {
  return std::ranges::find(spellings, text) != spellings.end();
}

// Removes the leading characters that are in the set, up to `most` of them, and counts them.
std::size_t skip_spelt(std::string_view& text, std::string_view set,
                       std::size_t most = std::string_view::npos) {
  const std::size_t count = std::min({text.find_first_not_of(set), text.size(), most});
  text.remove_prefix(count);
  return count;
}

NumberSpelling number_spelling_of(std::string_view text) {
  constexpr std::string_view kDecimalDigits = "0123456789";
  if (text.starts_with("0x") || text.starts_with("0o")) {
    const bool hex = text[1] == 'x';
    text.remove_prefix(2);
    if (skip_spelt(text, hex ? "0123456789abcdefABCDEF" : "01234567") == 0 || !text.empty()) {
      return NumberSpelling::kNone;
    }
    return hex ? NumberSpelling::kHex : NumberSpelling::kOctal;
  }
  skip_spelt(text, "+-", 1);
  if (is_spelt_as(text, {".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"})) return NumberSpelling::kNotFinite;
  const bool leading_zero = text.starts_with('0');
  std::size_t digits = skip_spelt(text, kDecimalDigits);
  if (leading_zero && digits > 1) return NumberSpelling::kNone;
  if (digits > 0 && text.empty()) return NumberSpelling::kDecimal;
  if (skip_spelt(text, ".", 1) > 0) digits += skip_spelt(text, kDecimalDigits);
  if (skip_spelt(text, "eE", 1) > 0) {
    skip_spelt(text, "+-", 1);
    if (skip_spelt(text, kDecimalDigits) == 0) return NumberSpelling::kNone;
  }
  return digits > 0 && text.empty() ? NumberSpelling::kFloat : NumberSpelling::kNone;
}

std::optional<Json> spelt_integer(std::string_view digits, int base) {
  std::int64_t small = 0;
  if (std::from_chars(digits.begin(), digits.end(), small, base).ec == std::errc()) return Json(small);
  std::uint64_t large = 0;
  if (std::from_chars(digits.begin(), digits.end(), large, base).ec == std::errc()) return Json(large);
  return std::nullopt;
}

}  // namespace

std::optional<Json> spelt_number(std::string_view text) {
  const NumberSpelling spelling = number_spelling_of(text);
  skip_spelt(text, "+", 1);
  if (spelling == NumberSpelling::kDecimal) return spelt_integer(text, 10);
  if (spelling == NumberSpelling::kHex) return spelt_integer(text.substr(2), 16);
  if (spelling == NumberSpelling::kOctal) return spelt_integer(text.substr(2), 8);
  double number = 0;
  if (spelling == NumberSpelling::kFloat &&
      std::from_chars(text.begin(), text.end(), number).ec == std::errc()) {
    // Stored, 2.0 reads back as 2. A DAG must be the same before and after it is stored.
    return *parse_json(to_json(Json(number)));
  }
  return std::nullopt;
}

DocKind kind_of_spelling(std::string_view text) {
  if (is_spelt_as(text, {"", "~", "null", "Null", "NULL"})) return DocKind::kNull;
  if (is_spelt_as(text, {"true", "True", "TRUE", "false", "False", "FALSE"})) return DocKind::kBoolean;
  if (number_spelling_of(text) == NumberSpelling::kNone) return DocKind::kString;
  return spelt_number(text) ? DocKind::kNumber : DocKind::kUnheldNumber;
}

std::optional<bool> spelt_boolean(std::string_view text) {
  const std::string lower = lowercase(text);
  if (is_spelt_as(lower, {"true", "yes", "on"})) return true;
  if (is_spelt_as(lower, {"false", "no", "off"})) return false;
  return std::nullopt;
}

}  // namespace perdure
