#pragma once

#include <string>

#include "engine/base/result.hpp"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace perdure {

// Tells a torn last write from damage to the write-ahead logs or the MANIFEST, before RocksDB recovers.
//
// None of RocksDB's recovery modes does that: each either refuses some torn writes, or drops everything
// after a zeroed sector or a bad length without a word, and then deletes the tables that it no longer knows.
// A commit is synced before the next one is written, so bad bytes in a log are a torn write only if no commit
// starts after them. A lost log, or a lost edit of the MANIFEST that mattered, leaves a gap in the sequence
// numbers that run from the MANIFEST through the logs, a table that is ahead of them all, or one that is
// missing.
//
// This relies on every write going through the log, and on none ending with a SingleDelete: a flush may drop
// that, and the MANIFEST would then be a number behind.
//
// If there is no damage, a torn end of the MANIFEST is cut off, and logs without a whole commit are removed.
// RocksDB keeps those until it has something to flush: one would pile up for each command that only reads.
Result<void> prepare_write_ahead_log(rocksdb::Env& env, const std::string& directory);

}  // namespace perdure
