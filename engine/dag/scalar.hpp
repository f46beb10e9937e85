#pragma once

// What unquoted text means: YAML 1.2's core schema, except that digits after a leading zero are text.

#include <optional>
#include <string_view>

#include "engine/dag/document.hpp"

namespace perdure {

DocKind kind_of_spelling(std::string_view text);

// Nothing if the text is not a number or cannot be held.
std::optional<Json> spelt_number(std::string_view text);

// For where a boolean is wanted: true, yes and on, or false, no and off, in any case.
std::optional<bool> spelt_boolean(std::string_view text);

}  // namespace perdure
