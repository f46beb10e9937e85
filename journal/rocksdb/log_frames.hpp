#pragma once

// The framing that RocksDB's write-ahead logs and its MANIFEST share.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

namespace perdure {

struct LogEnding {
  std::size_t whole_bytes = 0;   // Up to the end of the last record that was visited.
  std::size_t intact_bytes = 0;  // Up to the first bad byte, if there is one.
  bool resumes = false;          // A record starts after bad bytes.
};

// Visits each whole record, with its offset, up to the first bad byte.
LogEnding read_log_records(std::string_view file,
                           const std::function<void(std::string_view record, std::size_t offset)>& visit);

// Of up to 8 bytes.
std::uint64_t little_endian(std::string_view bytes);

}  // namespace perdure
