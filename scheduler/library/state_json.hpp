#pragma once

// A run that has no store, as JSON: its records in order, and a digest of them.

#include <memory>
#include <string>

#include "perdure/decision.hpp"
#include "scheduler/library/run_history.hpp"

namespace perdure {

std::string encode_state(const RunHistory& history);
Result<RunHistory> decode_state(std::string_view json);

// The state with the decision's records added. It reads no clock: they take the time of the last record.
Result<std::string> state_after(std::string_view json, const v1::Decision& decision);

// A memory store that holds the run.
Result<std::unique_ptr<Store>> store_holding(const RunHistory& history);

}  // namespace perdure
