#pragma once

#include <rocksdb/options.h>

namespace perdure {

// Neither memory, nor the time to open, nor the work for a written byte grows with the store.
rocksdb::Options tuned_options();

}  // namespace perdure
