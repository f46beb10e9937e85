#pragma once

#include <rocksdb/db.h>

namespace perdure {

// Rewrites every table and lets the old logs go, so that no file holds a value that was replaced or deleted
// before the call. It waits for the reads that began before it.
rocksdb::Status reclaim_files(rocksdb::DB& db);

}  // namespace perdure
