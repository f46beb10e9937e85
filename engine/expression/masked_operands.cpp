#include "engine/expression/masked_operands.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "engine/base/masked_text.hpp"

namespace perdure {
namespace {

Computed<void> fault_if_masked(std::optional<std::string> variable) {
  if (!variable) return {};
  return ValueFault{.masked_variable = *std::move(variable)};
}

// No text with a secret in it equals these.
bool is_blank_value(const Json& value) {
  return value.is_null() || value == "" || (value.is_array() && value.get_array().empty()) ||
         (value.is_object() && value.get_object().empty());
}

}  // namespace

Computed<void> check_unmasked(const Json& value) { return fault_if_masked(masked_variable_within(value)); }

Computed<void> check_unmasked_operands(BinaryOperator op, const Json& left, const Json& right) {
  const bool is_equality = op == BinaryOperator::kEqual || op == BinaryOperator::kNotEqual;
  if (op == BinaryOperator::kAdd || (is_equality && (is_blank_value(left) || is_blank_value(right))))
    return {};
  PERDURE_TRY(check_unmasked(left));
  if (is_equality || !right.is_object()) return check_unmasked(right);
  const bool has_key = left.is_string() && json_member(right, left.get_string()) != nullptr;
  return has_key ? Computed<void>() : check_unmasked_keys(right);
}

Computed<void> check_unmasked_arguments(std::string_view function, std::span<const Json* const> arguments) {
  constexpr auto kKeepMarkers = names("json", "from_json", "string", "join", "trim");
  if (std::ranges::count(kKeepMarkers, function) > 0 ||
      (function == "length" && arguments[0]->is_structured()))
    return {};
  for (const Json* argument : arguments) PERDURE_TRY(check_unmasked(*argument));
  return {};
}

Computed<void> check_unmasked_keys(const Json& map) {
  if (!map.is_object()) return {};
  for (const auto& member : map.get_object()) PERDURE_TRY(fault_if_masked(masked_variable_in(member.key())));
  return {};
}

}  // namespace perdure
