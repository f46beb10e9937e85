#pragma once

#include <compare>
#include <cstdint>

#include "engine/base/names.hpp"
#include "engine/expression/value.hpp"

namespace perdure {

enum class BinaryOperator : std::uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kIn,
  kNotIn,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
};
constexpr auto names_of(BinaryOperator) {
  return names("==", "!=", "<", "<=", ">", ">=", "in", "not in", "+", "-", "*", "/", "%");
}

Computed<Json> apply_operator(BinaryOperator op, const Json& left, const Json& right);

// Of two numbers, or of two strings by their bytes. Any other pair has no order.
Computed<std::partial_ordering> order_values(const Json& left, const Json& right);

}  // namespace perdure
