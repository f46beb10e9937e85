#pragma once

// What operators, functions and templates need to know of a value.

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/base/json.hpp"

namespace perdure {

// Why a value could not be computed. The evaluator adds where.
struct ValueFault {
  std::string message;
  bool missing = false;         // A name, key or index is absent, which default() forgives.
  std::string masked_variable;  // If set, the value is masked text, and `message` only says where it is.
};

template <class T>
using Computed = Result<T, ValueFault>;

// `the string "ten"`, `the number 3`, `true`, `null`, `a list` or `a map`.
std::string describe_value(const Json& value);

std::size_t count_characters(std::string_view text);
// As string_view::find, but linear for any text.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

// Whether it is a decimal number, with an optional sign and spaces around it.
bool spells_number(std::string_view text);
Computed<Json> number_from_text(std::string_view text);

Computed<void> check_value_bytes(std::size_t bytes);
// Checks size and nesting. Gives the size: a string's own bytes, or those of any other value as JSON.
Computed<std::size_t> measure_value(const Json& value);

}  // namespace perdure
