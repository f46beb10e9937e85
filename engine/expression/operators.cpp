#include "engine/expression/operators.hpp"

#include <fmt/core.h>

#include <cmath>
#include <optional>

#include "engine/base/text.hpp"
#include "engine/expression/number.hpp"

namespace perdure {
namespace {

// Whether `text` is a string that reads as a number or boolean while `typed` is a real one. To call such a
// pair unequal would let {"amount": "850"} past the condition `args.amount == 850`.
bool looks_like(const Json& text, const Json& typed) {
  if (!text.is_string() || !(typed.is_number() || typed.is_bool())) return false;
  const std::string_view word = trim(text.get_string());
  return spells_number(word) ||
         (word.size() <= 5 && (lowercase(word) == "true" || lowercase(word) == "false"));
}

ValueFault incomparable(const Json& left, const Json& right) {
  std::string message = fmt::format("cannot compare {} with {}", describe_value(left), describe_value(right));
  if (looks_like(left, right) || looks_like(right, left))
    message += "; convert one with number() or string()";
  return {message};
}

// Combines comparisons of which any may be in doubt. One with the deciding answer makes the doubts moot.
class ComparisonTally {
 public:
  explicit ComparisonTally(bool deciding) : deciding_(deciding), result_(!deciding) {}

  // True once the result is decided.
  bool add(const Computed<bool>& comparison) {
    const bool decided = comparison && *comparison == deciding_;
    if (decided || (!comparison && result_)) result_ = comparison;
    return decided;
  }
  const Computed<bool>& result() const { return result_; }

 private:
  bool deciding_;
  Computed<bool> result_;
};

Computed<bool> equal_values(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return exact_number(left) == exact_number(right);
  if (looks_like(left, right) || looks_like(right, left)) return incomparable(left, right);
  if (left.kind() != right.kind() || !left.is_structured()) return left == right;
  ComparisonTally all(false);
  if (const JsonArray* list = left.if_array()) {
    if (list->size() != right.get_array().size()) return false;
    for (std::size_t i = 0; i < list->size(); ++i) {
      if (all.add(equal_values((*list)[i], right.get_array()[i]))) break;
    }
    return all.result();
  }
  if (left.get_object().size() != right.get_object().size()) return false;
  for (const auto& member : left.get_object()) {
    const Json* other = json_member(right, member.key());
    if (other == nullptr) return false;
    if (all.add(equal_values(member.value(), *other))) break;
  }
  return all.result();
}

Computed<bool> is_value_in(const Json& item, const Json& whole) {
  if (const JsonArray* list = whole.if_array()) {
    ComparisonTally any(true);
    for (const Json& candidate : *list) {
      if (any.add(equal_values(item, candidate))) break;
    }
    return any.result();
  }
  if (!whole.is_object() && !whole.is_string()) {
    return ValueFault{fmt::format("\"in\" needs a list, a map or a string, got {}", describe_value(whole))};
  }
  if (!item.is_string()) {
    return ValueFault{fmt::format("cannot look for {} in {}; convert it with string()", describe_value(item),
                                  json_kind(whole))};
  }
  if (whole.is_object()) return whole.get_object().contains(item.get_string());
  return find_text(whole.get_string(), item.get_string()) != std::string_view::npos;
}

std::partial_ordering order_as_text(const Json& left, const Json& right) {
  return std::string_view(left.get_string()) <=> std::string_view(right.get_string());
}

// Nothing, unless both are strings that spell numbers.
std::optional<std::partial_ordering> order_as_spelled_numbers(const Json& left, const Json& right) {
  if (!left.is_string() || !right.is_string()) return std::nullopt;
  if (!spells_number(left.get_string()) || !spells_number(right.get_string())) return std::nullopt;
  const Computed<Json> first = number_from_text(left.get_string());
  const Computed<Json> second = number_from_text(right.get_string());
  if (!first || !second) return std::nullopt;
  return exact_number(*first) <=> exact_number(*second);
}

Computed<bool> compare_values(BinaryOperator op, const Json& left, const Json& right) {
  using enum BinaryOperator;
  if (op == kEqual || op == kNotEqual) {
    PERDURE_ASSIGN(const bool equal, equal_values(left, right));
    return equal == (op == kEqual);
  }
  if (op == kIn || op == kNotIn) {
    PERDURE_ASSIGN(const bool found, is_value_in(left, right));
    return found == (op == kIn);
  }
  const auto holds_for = [op](std::partial_ordering order) {
    if (std::is_eq(order)) return op == kLessOrEqual || op == kGreaterOrEqual;
    return std::is_lt(order) == (op == kLess || op == kLessOrEqual);
  };
  // '9.90' >= '9.9' has two orders, but one answer.
  if (const auto as_numbers = order_as_spelled_numbers(left, right);
      as_numbers && holds_for(*as_numbers) == holds_for(order_as_text(left, right)))
    return holds_for(*as_numbers);
  PERDURE_ASSIGN(const std::partial_ordering order, order_values(left, right));
  return holds_for(order);
}

ValueFault integer_overflow() {
  return {"integer overflow: arithmetic is limited to signed 64-bit integers"};
}

// A remainder takes the divisor's sign, so that `-1 % 7` is 6.
template <class Number>
Number floored_remainder(Number truncated, Number divisor) {
  return truncated != 0 && (truncated < 0) != (divisor < 0) ? truncated + divisor : truncated;
}

Computed<Json> real_arithmetic(BinaryOperator op, double a, double b) {
  double result = 0;
  switch (op) {
    case BinaryOperator::kAdd: result = a + b; break;
    case BinaryOperator::kSubtract: result = a - b; break;
    case BinaryOperator::kMultiply: result = a * b; break;
    case BinaryOperator::kDivide: result = a / b; break;
    default: result = floored_remainder(std::fmod(a, b), b);
  }
  if (!std::isfinite(result)) return ValueFault{"overflow: the result is too large for a number"};
  return Json(result);
}

Computed<Json> integer_arithmetic(BinaryOperator op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  bool overflow = false;
  switch (op) {
    case BinaryOperator::kAdd: overflow = __builtin_add_overflow(a, b, &result); break;
    case BinaryOperator::kSubtract: overflow = __builtin_sub_overflow(a, b, &result); break;
    case BinaryOperator::kMultiply: overflow = __builtin_mul_overflow(a, b, &result); break;
    case BinaryOperator::kDivide:
      // The processor traps on the least integer over -1, for / and % alike.
      if (b == -1) return integer_arithmetic(BinaryOperator::kMultiply, a, b);
      if (a % b != 0) return real_arithmetic(op, static_cast<double>(a), static_cast<double>(b));
      result = a / b;
      break;
    default: result = b == -1 ? 0 : floored_remainder(a % b, b);
  }
  if (overflow) return integer_overflow();
  return Json(result);
}

Computed<Json> number_arithmetic(BinaryOperator op, const Json& left, const Json& right) {
  const bool divides = op == BinaryOperator::kDivide || op == BinaryOperator::kRemainder;
  if (divides && exact_number(right) == 0) return ValueFault{"division by zero"};
  const std::optional<std::int64_t> a = as_int64(left);
  const std::optional<std::int64_t> b = as_int64(right);
  if (a && b) return integer_arithmetic(op, *a, *b);
  if ((!a && left.is_uint64()) || (!b && right.is_uint64())) return integer_overflow();
  return real_arithmetic(op, static_cast<double>(exact_number(left)),
                         static_cast<double>(exact_number(right)));
}

Computed<Json> value_arithmetic(BinaryOperator op, const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return number_arithmetic(op, left, right);
  if (op == BinaryOperator::kAdd && left.is_string() && right.is_string()) {
    Json joined = left;
    joined.get_string().append(right.get_string());
    return joined;
  }
  if (op == BinaryOperator::kAdd && left.is_array() && right.is_array()) {
    Json joined = left;
    joined.get_array().insert(joined.get_array().end(), right.get_array().begin(), right.get_array().end());
    return joined;
  }
  return ValueFault{
      fmt::format("cannot apply {} to {} and {}{}", name_of(op), describe_value(left), describe_value(right),
                  left.is_string() || right.is_string() ? "; convert with number() or string()" : "")};
}

}  // namespace

Computed<Json> apply_operator(BinaryOperator op, const Json& left, const Json& right) {
  if (op >= BinaryOperator::kAdd) return value_arithmetic(op, left, right);
  PERDURE_ASSIGN(const bool holds, compare_values(op, left, right));
  return Json(holds);
}

Computed<std::partial_ordering> order_values(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return exact_number(left) <=> exact_number(right);
  if (!left.is_string() || !right.is_string()) return incomparable(left, right);
  const std::partial_ordering as_text = order_as_text(left, right);
  // Outputs and required params are text, and as text '1000' would pass the condition `amount < '500'`.
  if (order_as_spelled_numbers(left, right).value_or(as_text) == as_text) return as_text;
  return ValueFault{
      fmt::format("{} and {} have one order as text and another as numbers; convert both with number()",
                  describe_value(left), describe_value(right))};
}

}  // namespace perdure
