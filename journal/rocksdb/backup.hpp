#pragma once

// A backup is a folder in the layout of RocksDB's backup engine, which checksums every file, and a file
// BACKUP that is written last. It cannot be opened as a store, so nothing runs from it by mistake.

#include <cstdint>
#include <string>

#include "engine/base/result.hpp"
#include "engine/base/time.hpp"

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace perdure {

// As Store::back_up. What a failed one has written is removed.
Result<std::uint64_t> write_backup(rocksdb::DB& db, const std::string& directory, Timestamp now);

// When the backup was made. Refuses a folder that is not a whole backup in a format that this build reads.
Result<Timestamp> time_of_backup(const std::string& directory);
// Makes a store from the backup, in a folder that is absent or empty. The backup is only read.
Result<void> unpack_backup(const std::string& directory, const std::string& store_directory);

}  // namespace perdure
