#pragma once

#include "journal/rocksdb/database.hpp"
#include "journal/store.hpp"

namespace perdure {

// Store::reclaim() for RocksDB. It writes beside the committing thread, which never again touches a purged
// run.
Result<void> erase_purged_keys(const Store& store, Database& database);

}  // namespace perdure
