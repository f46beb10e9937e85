#pragma once

// What the two APIs of OpenAI have in common.

#include <optional>

#include "engine/calls/model_call.hpp"

namespace perdure {

// Adds a `prompt_cache_key` where that is taken. Many servers of these APIs refuse a request that has one.
void add_cache_key(const Transcript& transcript, JsonObject& defaults);

// As it is, unless the provider is known to refuse a union at its root.
Json openai_tool_schema(const Transcript& transcript, const ToolOffer& tool);

// {"name", "schema", "strict"} for the API's own field, if the output schema is to go there.
std::optional<JsonObject> openai_output_format(const Transcript& transcript);

}  // namespace perdure
