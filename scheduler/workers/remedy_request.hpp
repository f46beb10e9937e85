#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/records/step_began.hpp"
#include "scheduler/api/exchange.hpp"

namespace perdure {

// Takes the `check` and `undo` of a tool's step, and what goes with them. Null if it has none.
Result<std::shared_ptr<const GivenRemedies>> read_given_remedies(Inputs& inputs, ToolEffect effect);

// The first secret that was masked in them. Such a command could not be run as it was meant.
std::optional<std::string> masked_variable_of(const GivenRemedies& remedies);

}  // namespace perdure
