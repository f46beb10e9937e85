#pragma once

#include <rocksdb/db.h>

#include <string>
#include <vector>

namespace perdure {

// From the first key, up to but not including the second.
struct KeyRange {
  std::string from;
  std::string to;
};

// RocksDB keeps a replaced or deleted value in its files until a compaction happens to meet it. This returns
// once no file holds a value of these ranges that was replaced or deleted before the call. It rewrites only
// the tables that overlap the ranges, a few on each level, and waits for the reads that began before it.
rocksdb::Status reclaim_files(rocksdb::DB& db, std::vector<KeyRange> ranges);

}  // namespace perdure
