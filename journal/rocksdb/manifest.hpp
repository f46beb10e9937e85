#pragma once

#include <cstdint>
#include <set>
#include <string_view>

namespace perdure {

// What RocksDB's MANIFEST says of where the commits are. It is a log of edits to this.
struct Manifest {
  std::uint64_t last_sequence = 0;       // Of the newest change that is in a table.
  std::uint64_t first_log = 0;           // All that earlier logs hold is in tables.
  bool is_usable = false;                // It has come as far as to number the files.
  std::set<std::uint64_t> tables;        // File numbers.
  std::set<std::uint64_t> older_tables;  // Those that have been merged into others.

  // Reads as far as it knows the edit's fields. RocksDB writes these before any that it has added since.
  void apply(std::string_view edit);
};

}  // namespace perdure
