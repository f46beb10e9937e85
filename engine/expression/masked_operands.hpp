#pragma once

// Masked text may be moved, joined and written as JSON, since its marker goes with it. Anything that looks
// into it would answer for the marker and not for the true text, so that is a fault.

#include <span>
#include <string_view>

#include "engine/expression/operators.hpp"

namespace perdure {

// Each gives a fault whose `masked_variable` is set, or none.
Computed<void> check_unmasked(const Json& value);
Computed<void> check_unmasked_operands(BinaryOperator op, const Json& left, const Json& right);
Computed<void> check_unmasked_arguments(std::string_view function, std::span<const Json* const> arguments);
// For a key that a map lacks: a masked key may be the one that is wanted.
Computed<void> check_unmasked_keys(const Json& map);

}  // namespace perdure
