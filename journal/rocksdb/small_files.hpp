#pragma once

#include <rocksdb/db.h>

namespace perdure {

// Every command that opens the store leaves a small file, and closing abandons a compaction that is under
// way. So before closing, this merges them once there are many. A failure loses nothing.
void merge_small_files(rocksdb::DB& db);

}  // namespace perdure
