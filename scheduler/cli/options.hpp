#pragma once

// From what was typed to what the API takes.

#include "engine/base/json.hpp"
#include "engine/dag/definition.hpp"
#include "scheduler/cli/command.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

// The value of an option that takes a whole number, if it was given.
Result<std::optional<std::uint32_t>> number_option(const Arguments& arguments, std::string_view flag);
// --params-file, overlaid with each --param.
Result<JsonObject> given_params(const Arguments& arguments);
// The `file` of a request.
JsonObject submitted_file(const Dag& dag);

// Text that is not JSON is taken as a string, unless it begins as JSON would: that is more likely a slip.
Result<Json> json_or_text(std::string_view flag, const std::string& text);
// Those of the flags --NAME that were given, as a query or as a body.
StringPairs query_of(const Arguments& arguments, std::initializer_list<std::string> names);
JsonObject texts_of(const Arguments& arguments, std::initializer_list<std::string> names);

}  // namespace perdure
