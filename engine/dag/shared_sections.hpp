#pragma once

#include "engine/dag/draft.hpp"
#include "engine/dag/includes.hpp"

namespace perdure {

// Reads the models, tools and agents of every file. Of the included ones, the DAG keeps those that its tasks
// or its own agents can reach. The others are checked only as far as they stand alone.
void read_shared_sections(DagDraft& draft, DagInputs& inputs, const std::vector<DocField>& tasks);

}  // namespace perdure
