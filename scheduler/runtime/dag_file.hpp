#pragma once

#include <string>

#include "engine/dag/compile.hpp"

namespace perdure {

// A file's bytes, with errors::kUsage if it cannot be read or has more than Limits::kFileBytes.
Result<std::string> read_input_file(const std::string& path);
// The same, but it refuses a pipe or a device, which could keep the reader waiting for ever.
Result<std::string> read_regular_file(const std::string& path);

// Reads and compiles a DAG file. One that cannot be read is a problem like any other.
CompiledDag load_dag_file(const std::string& path);

// The DAG, or an errors::kInvalidDag that lists its errors, one a line.
Result<std::shared_ptr<const Dag>> valid_dag(const CompiledDag& compiled);

}  // namespace perdure
