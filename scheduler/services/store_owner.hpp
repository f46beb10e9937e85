#pragma once

// A command that finds no process holding the store, or is given PostgreSQL's URL, serves itself. If a task
// started it, it must be no more than it would be on the engine's socket. But a task may also run Perdure on
// a store of its own, so a store that such a process creates notes that process's rank.

#include "journal/store.hpp"
#include "operators/process/descent.hpp"

namespace perdure {

// The rank that a caller needs to be the store's admin. It may commit, so nothing else must be committing.
Result<ProcessRank> settle_owner_rank(Store& store, bool takes_work);

// Why a process of a lower rank is refused.
Error refusal_of_descendant(std::string_view advice);

}  // namespace perdure
