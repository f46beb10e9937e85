#include "engine/expression/value.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "engine/base/characters.hpp"
#include "engine/base/json_count.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

template <class Number>
bool is_wholly(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

}  // namespace

std::string describe_value(const Json& value) {
  if (value.is_string()) return "the string " + to_json(Json(abbreviate(value.get_string(), 60)));
  if (value.is_number()) return "the number " + to_json(value);
  return value.is_structured() ? std::string(json_kind(value)) : to_json(value);
}

std::size_t count_characters(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return !continues_character(c); }));
}

std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
  if (part.empty()) return from;
  const std::string_view rest = text.substr(from);
  const auto* found = static_cast<const char*>(memmem(rest.data(), rest.size(), part.data(), part.size()));
  return found == nullptr ? std::string_view::npos : static_cast<std::size_t>(found - text.data());
}

bool spells_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (text.find_first_of("0123456789.") != 0) return false;
  double ignored = 0;
  return std::from_chars(text.begin(), text.end(), ignored).ptr == text.end();
}

Computed<Json> number_from_text(std::string_view text) {
  if (!spells_number(text)) return ValueFault{fmt::format("\"{}\" is not a number", abbreviate(text, 60))};
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (std::int64_t integer = 0; is_wholly(text, integer)) return Json(integer);
  if (std::uint64_t large = 0; is_wholly(text, large)) return Json(large);
  const bool digits_only = text.find_first_of(".eE") == std::string_view::npos;
  if (double real = 0; !digits_only && is_wholly(text, real)) return Json(real);
  return ValueFault{fmt::format("the number {} cannot be held exactly in 64 bits; keep it as a string",
                                abbreviate(text, 40))};
}

Computed<void> check_value_bytes(std::size_t bytes) {
  if (bytes <= Limits::kPayloadBytes) return {};
  return ValueFault{fmt::format("the value is larger than {} MiB; pass a file's name in place of its content",
                                Limits::kPayloadBytes / Limits::kMiB)};
}

Computed<std::size_t> measure_value(const Json& value) {
  if (json_nesting(value) > Limits::kValueNesting) {
    return ValueFault{fmt::format("the value is nested deeper than {} levels", Limits::kValueNesting)};
  }
  if (count_json_values(value) > Limits::kDocumentValues) {
    return ValueFault{fmt::format("the value holds more than {} keys and values", Limits::kDocumentValues)};
  }
  const std::size_t bytes = value.is_string() ? value.get_string().size() : to_json(value).size();
  PERDURE_TRY(check_value_bytes(bytes));
  return bytes;
}

}  // namespace perdure
