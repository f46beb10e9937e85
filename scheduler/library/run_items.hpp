#pragma once

#include "scheduler/library/items.hpp"
#include "scheduler/library/run_history.hpp"

namespace perdure {

// The input, then the outermost conversation and the approvals at every depth, in the order of their records.
Items items_of(const RunHistory& history);

}  // namespace perdure
