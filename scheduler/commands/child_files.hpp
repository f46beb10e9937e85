#pragma once

#include <memory>
#include <string>

#include "engine/dag/definition.hpp"

namespace perdure {

// Finds a DAG by its id among the files in the folder of `parent_file`. errors::kNotFound if none has it. It
// reads files, so it belongs beside the loop.
Result<std::shared_ptr<const Dag>> find_dag_beside(const std::string& parent_file, const std::string& id);

}  // namespace perdure
