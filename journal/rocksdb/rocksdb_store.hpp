#pragma once

#include <memory>
#include <string>

#include "journal/store.hpp"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace perdure {

// Opens the store in a folder of its own, and creates both if absent. While one Store has it open, in this
// process or another, this fails at once with errors::kStoreBusy and touches nothing. A folder that holds
// anything else, a newer format or a damaged log is refused with errors::kStore.
// `env` replaces RocksDB's file system, and must outlive the store.
Result<std::unique_ptr<Store>> open_rocksdb_store(const std::string& directory, rocksdb::Env* env = nullptr);

}  // namespace perdure
