#pragma once

#include <rocksdb/options.h>

namespace perdure {

// Compaction starts in the background at the first number of flushed files, and closing abandons it below
// the second. So a short command seldom waits, and yet a store that only short commands open is compacted.
inline constexpr int kFlushesToCompact = 6;
inline constexpr std::size_t kFlushesToWait = 10;

// Neither memory, nor the time to open, nor the work for a written byte grows with the store.
rocksdb::Options tuned_options();

}  // namespace perdure
