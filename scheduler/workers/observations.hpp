#pragma once

#include <optional>
#include <vector>

#include "engine/calls/delivery.hpp"
#include "scheduler/api/exchange.hpp"

namespace perdure {

// Reads the `saw` of a step that errored: what its process observed, such as an exit code, or an exception
// and the status behind it. The least certain observation decides. Nothing, if there are none.
Result<std::optional<Delivery>> read_observations(std::vector<Inputs> observations);

}  // namespace perdure
