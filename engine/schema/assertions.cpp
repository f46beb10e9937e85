#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "engine/base/text.hpp"
#include "engine/expression/number.hpp"
#include "engine/expression/value.hpp"
#include "engine/schema/node.hpp"

namespace perdure {
namespace {

constexpr std::size_t kBytesPerSchemaStep = 16;

bool is_of_schema_type(SchemaType type, const Json& value) {
  switch (type) {
    case SchemaType::kObject: return value.is_object();
    case SchemaType::kArray: return value.is_array();
    case SchemaType::kString: return value.is_string();
    case SchemaType::kNumber: return value.is_number();
    case SchemaType::kInteger: return is_whole_number(value);
    case SchemaType::kBoolean: return value.is_bool();
    case SchemaType::kNull: break;
  }
  return value.is_null();
}

// The size of a number as it is written: digits, without zeros at their end, times a power of ten.
struct DecimalDigits {
  std::uint64_t digits = 0;
  int exponent = 0;
};

DecimalDigits decimal_digits_of(const Json& number) {
  DecimalDigits decimal;
  const std::string text = to_json(number);
  const std::size_t mark = std::min(text.find('e'), text.size());
  if (mark < text.size()) {
    std::from_chars(text.data() + mark + (text[mark + 1] == '+' ? 2 : 1), text.data() + text.size(),
                    decimal.exponent);
  }
  bool fraction = false;
  for (const char c : std::string_view(text).substr(0, mark)) {
    fraction = fraction || c == '.';
    if (c < '0' || c > '9') continue;
    decimal.digits = decimal.digits * 10 + static_cast<std::uint64_t>(c - '0');
    if (fraction) --decimal.exponent;
  }
  for (; decimal.digits != 0 && decimal.digits % 10 == 0; decimal.digits /= 10) ++decimal.exponent;
  return decimal;
}

// In decimal, because in binary 19.99 is no multiple of 0.01.
bool is_decimal_multiple(const Json& number, const Json& step) {
  const DecimalDigits a = decimal_digits_of(number);
  const DecimalDigits b = decimal_digits_of(step);
  if (a.digits == 0) return true;
  if (a.exponent < b.exponent || b.digits == 0) return false;
  // What is left of the divisor must divide the surplus power of ten.
  std::uint64_t left = b.digits / std::gcd(a.digits, b.digits);
  for (const std::uint64_t prime : {2U, 5U}) {
    for (int power = a.exponent - b.exponent; power > 0 && left % prime == 0; --power) left /= prime;
  }
  return left == 1;
}

}  // namespace

bool has_schema_type(const SchemaNode& node, const Json& value) {
  return node.types.empty() ||
         std::ranges::any_of(node.types, [&](SchemaType type) { return is_of_schema_type(type, value); });
}

std::string expected_schema_types(const std::vector<SchemaType>& types, const Json& value) {
  constexpr auto kPhrases =
      names("an object", "an array", "a string", "a number", "an integer", "a boolean", "null");
  std::vector<std::string_view> phrases;
  for (const SchemaType type : types) {
    const std::string_view phrase = kPhrases[static_cast<std::size_t>(type)];
    if (std::ranges::count(phrases, phrase) == 0) phrases.push_back(phrase);
  }
  const std::string got =
      value.is_structured() ? std::string(kPhrases[value.is_array() ? 1 : 0]) : describe_value(value);
  return fmt::format("expected {}, got {}", fmt::join(phrases, " or "), got);
}

SchemaComplaint check_value_choices(const SchemaNode& node, const Json& value, WorkBudget& budget) {
  if (node.choices.empty()) return std::nullopt;
  const std::string canonical = canonical_json(value);
  budget.spend(canonical.size() / kBytesPerSchemaStep);
  for (const ValueChoice& choice : node.choices) {
    if (choice.canonical.contains(canonical)) continue;
    return fmt::format("expected {}, got {}", choice.shown, abbreviate(canonical, 60));
  }
  return std::nullopt;
}

SchemaComplaint check_number_keywords(const SchemaNode& node, const Json& number) {
  for (const NumberBound& bound : node.bounds) {
    const long double value = exact_number(number);
    const long double limit = exact_number(*bound.limit);
    if (value == limit ? !bound.exclusive : (value < limit) == bound.upper) continue;
    constexpr auto kRelations = names("at least", "more than", "at most", "less than");
    return fmt::format("expected {} {}, got {}",
                       kRelations[(bound.upper ? 2U : 0U) + (bound.exclusive ? 1U : 0U)],
                       to_json(*bound.limit), to_json(number));
  }
  if (node.multiple_of == nullptr || is_decimal_multiple(number, *node.multiple_of)) return std::nullopt;
  return fmt::format("expected a multiple of {}, got {}", to_json(*node.multiple_of), to_json(number));
}

SchemaComplaint check_string_keywords(const SchemaNode& node, const Json& text, WorkBudget& budget) {
  const std::string_view content = text.get_string();
  if (node.length.least > 0 || content.size() > node.length.most) {
    budget.spend(content.size() / kBytesPerSchemaStep);
    if (auto complaint = check_count_range(node.length, count_characters(content), "character"))
      return complaint;
  }
  if (!node.pattern || node.pattern->found_in(content, budget)) return std::nullopt;
  return fmt::format("expected a match of the pattern {}, got {}", abbreviate(node.pattern->source(), 200),
                     describe_value(text));
}

SchemaComplaint check_count_range(CountRange range, std::size_t count, std::string_view noun) {
  if (count < range.least)
    return fmt::format("expected at least {}, got {}", count_of(range.least, noun), count);
  if (count > range.most)
    return fmt::format("expected at most {}, got {}", count_of(range.most, noun), count);
  return std::nullopt;
}

SchemaComplaint check_unique_items(const JsonArray& items, WorkBudget& budget) {
  std::unordered_map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto [first, fresh] = seen.emplace(canonical_json(items[i]), i);
    if (!fresh) return fmt::format("expected unique items, but [{}] repeats [{}]", i, first->second);
    if (!budget.spend(4 + first->first.size() / kBytesPerSchemaStep)) break;
  }
  return std::nullopt;
}

}  // namespace perdure
