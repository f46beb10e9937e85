#pragma once

#include "engine/dag/field.hpp"
#include "engine/schema/schema.hpp"

namespace perdure {

// The JSON Schema that the field holds. A fault is reported at its place.
Schema read_schema(const DocField& field);

}  // namespace perdure
