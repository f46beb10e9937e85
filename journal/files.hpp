#pragma once

// A file's bytes are metadata, stored once under their hash, so backups and copies have them like any other.
// Beside them the store counts the runs that have the file, and the last of those to be purged takes it
// along.

#include <memory>
#include <string>
#include <vector>

#include "journal/store.hpp"

namespace perdure {

std::string file_bytes_key(std::string_view sha256);

// The writes that give a run a file or take it away. They go in one commit and in this order, and may be
// repeated. `bytes` may be null for a file that the store has.
std::vector<Write> file_writes(std::string_view run_id, std::string_view sha256, bool has_it,
                               std::shared_ptr<const std::string> bytes = nullptr);

// Nothing if the store does not have it, and errors::kStore if its bytes are damaged.
Result<std::optional<std::string>> read_stored_file(const Store& store, std::string_view hash);

}  // namespace perdure
