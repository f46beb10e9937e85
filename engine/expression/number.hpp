#pragma once

// JSON numbers by value, however they are held: 85.0 is the integer 85, as it is after a trip through text.

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "engine/base/json.hpp"

namespace perdure {

// A number without rounding, so that any two compare exactly.
inline long double exact_number(const Json& number) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (number.is_int64()) return static_cast<long double>(number.get_int64());
  if (number.is_uint64()) return static_cast<long double>(number.get_uint64());
  return number.get_double();
}

inline bool is_whole_number(const Json& value) {
  return value.is_number() && exact_number(value) == std::trunc(exact_number(value));
}

// Empty unless the value is a whole number that fits.
inline std::optional<std::int64_t> as_int64(const Json& value) {
  if (!is_whole_number(value)) return std::nullopt;
  const long double number = exact_number(value);
  if (number < -0x1p63L || number >= 0x1p63L) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

}  // namespace perdure
