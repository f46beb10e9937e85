#pragma once

// DagSource::document. The included definitions that the DAG uses stand in its own sections, and `include`
// becomes {PATH: {"digest": of the file's content, "tools": [those that run in its folder]}}.

#include <string>

#include "engine/dag/includes.hpp"

namespace perdure {

// Takes the values out of the inputs, so that their fields can no longer be read.
std::string stored_document(const Dag& dag, DagInputs& inputs);

// Fills ToolDef::folder and BudgetDef::is_shared from a stored document's `include`.
void restore_origins(Dag& dag, const DocField& include);

}  // namespace perdure
