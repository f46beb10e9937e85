#pragma once

#include <string>

#include "engine/dag/definition.hpp"

namespace perdure {

// Each with its name, its kind, where its events come from, and whether it starts a run or sends a signal.
JsonArray triggers_view(const Dag& dag);

}  // namespace perdure
