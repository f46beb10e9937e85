#pragma once

#include <string>

#include "engine/dag/definition.hpp"

namespace perdure {

// What a compiled DAG would do, as text to compare. It is read from the definitions, not from their source.
std::string outline_of_dag(const Dag& dag);

}  // namespace perdure
