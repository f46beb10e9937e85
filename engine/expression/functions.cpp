#include "engine/expression/functions.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include "engine/base/text.hpp"
#include "engine/base/time.hpp"
#include "engine/expression/number.hpp"
#include "engine/expression/operators.hpp"

namespace perdure {
namespace {

using BuiltinArguments = BuiltinFunction::Arguments;

ValueFault wrong_argument(std::string_view wanted, const Json& got) {
  return {fmt::format("expected {}, got {}", wanted, describe_value(got))};
}

Computed<std::string_view> text_argument(const Json* argument) {
  if (!argument->is_string()) return wrong_argument("a string", *argument);
  return std::string_view(argument->get_string());
}

Computed<Json> builtin_length(BuiltinArguments arguments) {
  const Json& value = *arguments[0];
  if (value.is_string()) return Json(count_characters(value.get_string()));
  if (value.is_array()) return Json(value.get_array().size());
  if (value.is_object()) return Json(value.get_object().size());
  return wrong_argument("a string, a list or a map", value);
}

Computed<Json> builtin_json(BuiltinArguments arguments) { return Json(to_json(*arguments[0])); }
Computed<Json> builtin_string(BuiltinArguments arguments) { return Json(json_to_text(*arguments[0])); }

Computed<Json> builtin_from_json(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  auto value = parse_json(text);
  if (!value) return ValueFault{"the text is not JSON: " + value.error().message};
  return *std::move(value);
}

Computed<Json> builtin_number(BuiltinArguments arguments) {
  const Json& value = *arguments[0];
  if (value.is_number()) return value;
  if (!value.is_string()) return wrong_argument("a number or a string", value);
  return number_from_text(value.get_string());
}

Computed<Json> builtin_lower(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  return Json(lowercase(text));
}

Computed<Json> builtin_upper(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  Json upper(text);
  for (char& c : upper.get_string()) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return upper;
}

Computed<Json> builtin_trim(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  return Json(trim(text));
}

Computed<Json> builtin_join(BuiltinArguments arguments) {
  if (!arguments[0]->is_array()) return wrong_argument("a list", *arguments[0]);
  PERDURE_ASSIGN(const auto separator, text_argument(arguments[1]));
  std::string joined;
  bool first = true;
  for (const Json& item : arguments[0]->get_array()) {
    if (!std::exchange(first, false)) joined += separator;
    joined += json_to_text(item);
    PERDURE_TRY(check_value_bytes(joined.size()));
  }
  return Json(joined);
}

Computed<Json> builtin_split(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  PERDURE_ASSIGN(const auto separator, text_argument(arguments[1]));
  if (separator.empty()) return ValueFault{"the separator is empty"};
  JsonArray parts;
  std::size_t least_bytes = 0;
  for (std::size_t from = 0; !text.empty() && from <= text.size();) {
    const std::size_t end = std::min(find_text(text, separator, from), text.size());
    least_bytes += end - from + 3;  // Two quotes and a comma.
    PERDURE_TRY(check_value_bytes(least_bytes));
    parts.emplace_back(text.substr(from, end - from));
    from = end + separator.size();
  }
  return Json(std::move(parts));
}

Computed<Json> builtin_starts_with(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  PERDURE_ASSIGN(const auto prefix, text_argument(arguments[1]));
  return Json(text.starts_with(prefix));
}

Computed<Json> builtin_ends_with(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  PERDURE_ASSIGN(const auto suffix, text_argument(arguments[1]));
  return Json(text.ends_with(suffix));
}

Computed<Json> builtin_matches(BuiltinArguments arguments) {
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  PERDURE_ASSIGN(const auto pattern, text_argument(arguments[1]));
  PERDURE_ASSIGN(const Regex regex, compile_matches_pattern(pattern));
  return Json(regex.found_in(text));
}

Computed<Json> extreme_argument(BuiltinArguments arguments, std::partial_ordering better) {
  std::vector<const Json*> items;
  if (arguments.size() == 1) {
    if (!arguments[0]->is_array()) return wrong_argument("a list or several values", *arguments[0]);
    for (const Json& item : arguments[0]->get_array()) items.push_back(&item);
    if (items.empty()) return ValueFault{"the list is empty"};
    arguments = items;
  }
  const Json* best = arguments[0];
  for (const Json* candidate : arguments) {
    PERDURE_ASSIGN(const auto order, order_values(*candidate, *best));
    if (order == better) best = candidate;
  }
  return *best;
}

Computed<Json> builtin_min(BuiltinArguments arguments) {
  return extreme_argument(arguments, std::partial_ordering::less);
}

Computed<Json> builtin_max(BuiltinArguments arguments) {
  return extreme_argument(arguments, std::partial_ordering::greater);
}

Computed<Json> builtin_round(BuiltinArguments arguments) {
  const Json& number = *arguments[0];
  if (!number.is_number()) return wrong_argument("a number", number);
  const std::int64_t digits = arguments.size() == 1 ? 0 : as_int64(*arguments[1]).value_or(-1);
  if (digits < 0 || digits > 15) return wrong_argument("0 to 15 digits", *arguments[1]);
  if (is_whole_number(number)) return number;
  // The point moves in the decimal text: multiplying would turn 1.005 into 100.49999999999999.
  std::array<char, 400> text{};
  char* end = std::to_chars(text.begin(), text.end(), number.get_double(), std::chars_format::fixed).ptr;
  end = fmt::format_to(end, "e{}", digits);
  double shifted = 0;
  std::from_chars(text.begin(), end, shifted);
  if (std::abs(shifted) >= 0x1p53) return number;
  return Json(std::round(shifted) / std::pow(10.0, static_cast<double>(digits)));
}

Computed<Duration> date_shift(const Json& amount) {
  constexpr std::int64_t kDaysInAllYears = 3'660'000;
  if (const auto days = as_int64(amount); days && *days > -kDaysInAllYears && *days < kDaysInAllYears) {
    return Duration(std::chrono::days(*days));
  }
  // Digits alone would be days as a number but seconds as a duration.
  if (!amount.is_string() || spells_number(amount.get_string())) {
    return wrong_argument("a whole number of days or a duration such as \"-36h\"", amount);
  }
  std::string_view text = trim(amount.get_string());
  const bool back = text.starts_with('-');
  if (back || text.starts_with('+')) text.remove_prefix(1);
  const auto length = parse_duration(text);
  if (!length) return ValueFault{length.error().message};
  return back ? -*length : *length;
}

Computed<Json> builtin_date_add(BuiltinArguments arguments) {
  using namespace std::chrono;
  PERDURE_ASSIGN(const auto text, text_argument(arguments[0]));
  const auto start = parse_timestamp(text);
  if (!start) return ValueFault{start.error().message};
  PERDURE_ASSIGN(const Duration shift, date_shift(*arguments[1]));
  const Timestamp time = *start + shift;
  if (time < sys_days(year(0) / 1 / 1) || time >= sys_days(year(10'000) / 1 / 1)) {
    return ValueFault{"the result is outside the years 0000 to 9999"};
  }
  const bool stays_a_date = parse_date(text) && shift % days(1) == Duration::zero();
  return Json(stays_a_date ? format_date(time) : format_timestamp(time));
}

constexpr auto kBuiltinFunctions = std::to_array<BuiltinFunction>({
    {"date_add", "date, days or duration", 2, 2, builtin_date_add},
    {"default", "value, fallback, ...", 2, BuiltinFunction::kAnyNumber, nullptr},
    {"ends_with", "text, suffix", 2, 2, builtin_ends_with},
    {"from_json", "text", 1, 1, builtin_from_json},
    {"join", "list, separator", 2, 2, builtin_join},
    {"json", "value", 1, 1, builtin_json},
    {"length", "value", 1, 1, builtin_length},
    {"lower", "text", 1, 1, builtin_lower},
    {"matches", "text, pattern", 2, 2, builtin_matches},
    {"max", "a, b, ...", 1, BuiltinFunction::kAnyNumber, builtin_max},
    {"min", "a, b, ...", 1, BuiltinFunction::kAnyNumber, builtin_min},
    {"number", "value", 1, 1, builtin_number},
    {"round", "number[, digits]", 1, 2, builtin_round},
    {"split", "text, separator", 2, 2, builtin_split},
    {"starts_with", "text, prefix", 2, 2, builtin_starts_with},
    {"string", "value", 1, 1, builtin_string},
    {"trim", "text", 1, 1, builtin_trim},
    {"upper", "text", 1, 1, builtin_upper},
});

}  // namespace

std::span<const BuiltinFunction> builtin_functions() { return kBuiltinFunctions; }

Computed<Regex> compile_matches_pattern(std::string_view pattern) {
  auto regex = Regex::compile(pattern);
  if (!regex) return ValueFault{"the pattern is not valid RE2: " + regex.error()};
  return *std::move(regex);
}

}  // namespace perdure
