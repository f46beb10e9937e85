#pragma once

#include "engine/base/json.hpp"

namespace perdure {

// As parse_json(), for a sender whom nobody can ask to write otherwise: a number that does not fit is kept as
// text.
Result<Json, JsonError> parse_foreign_json(std::string_view text);

}  // namespace perdure
