#pragma once

// Each concurrency key has its holders and its queue in the store, written in the commits of their runs. So a
// key outlasts its holder's waits and its daemon, and a run that is queued for one needs no process.

#include <optional>
#include <string>
#include <vector>

#include "engine/state/run.hpp"
#include "journal/store.hpp"

namespace perdure {

// A digest of the DAG's id and the key, which the run must have.
std::string concurrency_group_of(const Run& run);
// The row that says where the run stands with its key, or "" if it needs none.
std::string concurrency_row_of(const Run& run);
// That of its latest definition.
unsigned concurrency_limit_of(const Run& run);

// These wait for the store.
Result<std::vector<std::string>> read_key_holders(const Store& store, const std::string& group,
                                                  std::size_t limit);

struct QueuedForKey {
  std::string row;
  std::string run_id;
};
// The first run of the queue, if there is room for it under its limit.
Result<std::optional<QueuedForKey>> read_next_for_key(const Store& store, const std::string& group);

}  // namespace perdure
