#pragma once

// The ledger keeps an effect from happening twice, but sometimes a person wants just that. `--repeat-effects`
// grants the calls that it names a *repeat permit*. A call with one is neither reused nor held against a new
// call. The permit only permits a repeat: if the retry replays the call from the journal, nothing runs, and
// the next retry or clear revokes the permit.
//
// Only a settled call can get one. An unknown outcome of a `once` call must be resolved first.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

// The values of --repeat-effects, if it was given. With none it names every call.
using RepeatedEffects = std::optional<std::vector<std::string>>;

// All that can name one of the ledger's calls: TOOL or TOOL:STEP. An MCP server's tool also answers to the
// server's name, and to its own bare name unless another tool has that too.
std::set<std::string> names_of_calls(const Ledger& ledger);

// The settled calls without a permit that `named` does not name.
std::vector<StepNumber> calls_left_unpermitted(const StepLog& log, const RepeatedEffects& named);

// Whether the task has effects that will have no permit after this request, or may yet have some.
bool keeps_effects(const Task& task, const RepeatedEffects& named);

// Returns the ledger entries that got one.
std::vector<StepNumber> grant_permits(Decision& decision, Task& task, const RepeatedEffects& named);
void revoke_unused_permits(Decision& decision, Task& task);

}  // namespace perdure
