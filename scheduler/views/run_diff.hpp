#pragma once

#include <string>

#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

// What `diff` prints: each task of either run and of their child runs, as it is in both. It waits for the
// store.
Result<JsonObject> diff_view(RunReader& reader, const std::string& first, const std::string& second);

}  // namespace perdure
