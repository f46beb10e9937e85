#pragma once

#include <string>

#include "engine/base/result.hpp"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace perdure {

// Tells a torn last write from damage to the write-ahead log, before RocksDB recovers from it.
//
// None of RocksDB's recovery modes does that: each either refuses some torn writes, or drops everything
// after a zeroed sector or a bad length without a word. A commit is synced before the next one is written,
// so bad bytes are a torn write exactly if no commit starts after them.
//
// If there is no damage, log files without a whole commit are removed. RocksDB keeps them until it has
// something to flush: one would pile up for each command that only reads, and a torn one would come to lie
// before later commits.
Result<void> prepare_write_ahead_log(rocksdb::Env& env, const std::string& directory);

}  // namespace perdure
