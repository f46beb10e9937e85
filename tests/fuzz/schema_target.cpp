// The input's first line is a schema, and the others are values. If it is not a JSON map, it is a pattern,
// and the others are texts.

#include <fmt/core.h>

#include <optional>

#include "engine/base/text.hpp"
#include "engine/expression/value.hpp"
#include "engine/schema/pattern.hpp"
#include "engine/schema/schema.hpp"
#include "tests/fuzz/input.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/fuzz/targets.hpp"

namespace perdure {
namespace {

constexpr int kMostFuzzedValues = 8;

// Whether the value fits. Nothing if the checker gave up.
std::optional<bool> verdict_of_schema(const Schema& schema, const Json& value) {
  const std::vector<std::string> problems = schema.check(value);
  require(problems.size() <= 11);  // Ten, and a note that there are more.
  for (const std::string& problem : problems) {
    require_message(problem);
    if (problem.starts_with("the value takes too much work")) return std::nullopt;
  }
  return problems.empty();
}

void require_verdict(const Schema& schema, const Json& value, bool expected, Here where = Here::current()) {
  require(verdict_of_schema(schema, value).value_or(expected) == expected, to_json(value), where);
}

Json with_sorted_keys(const Json& value) { return *parse_json(canonical_json(value)); }

// A file's problem is shown at the end of this path.
void check_schema_error(const SchemaError& error, const Json& source) {
  require_message(error.message);
  const Json* at = &source;
  for (const std::string& step : error.path) {
    at = at->is_array() ? at->get_array().if_contains(std::stoul(step)) : json_member(*at, step);
    require(at != nullptr, step);
  }
}

void check_schema(const Json& source, std::string_view values) {
  const auto schema = Schema::compile(source);
  const Schema lenient = Schema::compile_what_is_known(source);
  const auto sorted = Schema::compile(with_sorted_keys(source));
  require(bool(schema) == bool(sorted), "the order of keys decides whether it compiles");
  if (!schema) check_schema_error(schema.error(), source);
  // A reference would lead elsewhere from inside another schema.
  std::optional<Schema> opposite;
  if (schema && to_json(source).find("\"$ref\"") == std::string::npos) {
    if (const auto negated = Schema::compile(JsonObject{{"not", source}})) opposite = *negated;
  }
  for (int count = 0; count < kMostFuzzedValues && !values.empty(); ++count) {
    const auto value = parse_json(take_input_part(values));
    const std::optional<bool> fits = value ? verdict_of_schema(lenient, *value) : std::nullopt;
    if (!fits || !schema) continue;
    require_verdict(*schema, *value, *fits);
    require_verdict(*sorted, with_sorted_keys(*value), *fits);
    if (opposite) require_verdict(*opposite, *value, !*fits);
  }
}

// An empty lookahead changes no match, but hands the pattern from RE2 to PCRE2.
void check_pattern(std::string_view source, std::string_view texts) {
  const auto pattern = SchemaPattern::compile(source);
  if (!pattern) return require_message(pattern.error());
  const auto backtracking = SchemaPattern::compile(fmt::format("(?=)(?:{})", source));
  for (int count = 0; backtracking && count < kMostFuzzedValues && !texts.empty(); ++count) {
    const std::string_view text = take_input_part(texts);
    // RE2 also finds \B between the bytes of one character.
    if (source.find("\\B") != std::string_view::npos && count_characters(text) < text.size()) continue;
    WorkBudget budget(50'000);
    const bool agree = pattern->found_in(text, budget) == backtracking->found_in(text, budget);
    require(agree || budget.exhausted(), text);
  }
}

}  // namespace

void fuzz_schema(std::string_view input) {
  const std::string valid = repair_utf8(std::string(input));
  std::string_view rest = valid;
  const std::string_view first = take_input_part(rest);
  if (!first.starts_with("{\"")) return check_pattern(first, rest);
  if (const auto source = parse_json(first)) check_schema(*source, rest);
}

}  // namespace perdure
