#pragma once

#include "scheduler/library/items.hpp"
#include "scheduler/library/run_history.hpp"

namespace perdure {

// The input, then the outermost conversation and the approvals at every depth, in the order of their records.
Items items_of(const RunHistory& history);

// The outermost agent's call that the path goes through. Null for that agent's own guardrails.
const RequestedCall* outer_call(const StepLog& log, const StepPath& path);

}  // namespace perdure
