#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/dag/definition.hpp"
#include "engine/dag/problem.hpp"

namespace perdure {

struct CompiledDag {
  std::shared_ptr<const Dag> dag;     // Null if any problem is an error.
  std::vector<Problem> problems;      // In the order of their positions.
  std::vector<std::string> includes;  // The absolute path of each file that it tried to include.
};

// Gives the bytes of an included file, by its absolute path.
using IncludeReader = std::function<Result<std::string>(const std::string& path)>;

// Reads a DAG file's bytes: JSON if `path` ends in .json, otherwise YAML. `path` is absolute, and
// `shown_path` is how problems name the file.
CompiledDag compile_dag(std::string_view bytes, const std::string& path, const std::string& shown_path,
                        const IncludeReader& read_include = {});

// Builds the DAG that a run stored.
Result<std::shared_ptr<const Dag>> restore_dag(const DagSource& source);

}  // namespace perdure
