#pragma once

#include <string>

#include "journal/store.hpp"

namespace perdure {

struct Copied {
  std::uint64_t runs = 0;
  std::uint64_t records = 0;
};

// Metadata keys with this prefix are about one store's part in a copy, and are not copied.
inline constexpr std::string_view kCopyPrefix = "copy/";

// Gives a store that has none of them the runs and metadata keys of another, which must not change meanwhile.
// Every chain is checked on its way, and keeps its hashes. Unfinished runs are on offer afterwards.
Result<Copied> copy_store(const Store& from, Store& to);

// Writes a backup in RocksDB's form, by way of a store beside the folder.
Result<std::uint64_t> back_up_by_copying(const Store& snapshot, const std::string& directory, Timestamp now);

}  // namespace perdure
