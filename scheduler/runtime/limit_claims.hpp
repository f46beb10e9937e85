#pragma once

#include <vector>

#include "engine/calls/model_call.hpp"
#include "engine/state/run.hpp"
#include "scheduler/runtime/limit_rows.hpp"

namespace perdure {

// All that a request must have before it leaves. Every request takes them in one order, so no two wait for
// each other. Budgets come last: a reservation blocks others, and a crash spends it. Alone and without
// `is_shared`, `max_concurrency` needs only the operators' own queue.
Result<std::vector<LimitClaim>> claims_of_request(const Run& run, const Task& task, const Transcript& request,
                                                  bool is_shared);

// The rendered `by`, or "" if the budget has none.
Result<std::string> budget_key_of(const BudgetDef& budget, const Scope& scope);

// A line for the task's log.
std::string describe_wait(const LimitClaim& claim);

// For a claim that its budget has refused.
Failure budget_failure(const BudgetClaim& claim, const LimitAnswers::Spent& spent, Timestamp now);

}  // namespace perdure
