#pragma once

// Places in a schema, and the references between them.

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "engine/schema/node.hpp"

namespace perdure {

// Prepends the keys and indexes from `from` down to `target`. False if it is not inside.
bool find_schema_path(const Json& from, const Json* target, std::vector<std::string>& path);

std::string percent_decoded_pointer(std::string_view text);

// A node that leads back to itself without entering the value, or null.
const SchemaNode* find_schema_cycle(const std::deque<SchemaNode>& nodes);

}  // namespace perdure
