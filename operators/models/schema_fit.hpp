#pragma once

// Providers take only a part of JSON Schema, and refuse the whole request over the rest. So a schema is sent
// in a form that they take, with what had to go in its description. Calls and answers are still checked
// against the original.

#include <cstdint>
#include <optional>

#include "engine/base/json.hpp"

namespace perdure {

// An object, with no union or other condition at its root. It has the properties of the union's branches.
Json fit_tool_schema(Json schema);

enum class SchemaDialect : std::uint8_t { kAnthropic, kOpenAi };

// What the provider can enforce. Nothing if that would rule out what the schema is for: the members of a map,
// a value of any type, recursion, or for OpenAI an optional member or a root that is no object.
std::optional<Json> fit_output_schema(const Json& schema, SchemaDialect dialect);

}  // namespace perdure
