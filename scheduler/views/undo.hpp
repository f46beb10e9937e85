#pragma once

#include "engine/state/run.hpp"

namespace perdure {

// Of a run that has `undo`.
JsonObject undo_view(const Run& run);
// "2 effects were undone, and 1 was kept".
std::string describe_undo(const Run& run);

// What would become of each effect, in that order. The steps of all tasks must be loaded.
Result<JsonArray> undo_forecast(Run& run, TaskNumber only);

}  // namespace perdure
