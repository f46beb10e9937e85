#pragma once

// How the engine's small values are spelt in the API.

#include <optional>

#include "engine/state/run.hpp"

namespace perdure {

Json json_of_time(const std::optional<Timestamp>& time);

Json json_of_usage(const Usage& usage);
// Null in place of "".
Json json_or_null(std::string_view text);

}  // namespace perdure
