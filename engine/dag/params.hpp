#pragma once

#include <string>
#include <string_view>

#include "engine/dag/definition.hpp"

namespace perdure {

// The DAG's defaults, overlaid with the given values. Text given for a param whose default is a number,
// boolean, list or map is read as that type; any other text stays text. An unknown name, a wrong type or a
// missing required param is an errors::kUsage.
Result<JsonObject> resolve_params(const Dag& dag, const JsonObject& given);

// Reads a --params-file: one map, in YAML or JSON. Errors are errors::kUsage and give the position.
Result<JsonObject> parse_params_file(std::string_view bytes, const std::string& shown_path);

// Why the text cannot be the id of a DAG, task or run, or "" if it can.
std::string check_id(std::string_view id);

}  // namespace perdure
