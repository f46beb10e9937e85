#pragma once

#include "engine/dag/definition.hpp"
#include "engine/dag/field.hpp"

namespace perdure {

// A model writes a tool's arguments, and any text that it has read can steer it. So this refuses a tool whose
// request carries a secret to a host that the arguments choose freely, with no person asked.
void check_secret_route(const DocField& entry, const ToolDef& tool);

}  // namespace perdure
