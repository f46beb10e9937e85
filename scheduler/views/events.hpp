#pragma once

#include <optional>

#include "engine/state/run.hpp"

namespace perdure {

// A record as the event stream and `logs` tell it, if it is worth telling. The record was just applied.
std::optional<JsonObject> event_view(const Run& run, const Record& record, std::uint64_t sequence);

}  // namespace perdure
