#pragma once

// All JSON text is read and written here. Boost.JSON's own parser and serializer change doubles, round
// large integers and write text that they cannot read back, so nothing else may call them.

#include <boost/json/value.hpp>
#include <cstddef>
#include <string>
#include <string_view>

#include "engine/base/limits.hpp"
#include "engine/base/result.hpp"

namespace perdure {

using Json = boost::json::value;
using JsonArray = boost::json::array;
using JsonObject = boost::json::object;

struct JsonError {
  std::size_t offset = 0;  // In bytes.
  std::string message;     // Includes the line and column.
};

// Strict JSON. Numbers keep their value: an integer beyond 64 bits or a float beyond a double is an error.
// Of duplicate keys the last one counts.
Result<Json, JsonError> parse_json(std::string_view text, std::size_t max_nesting = Limits::kNesting);

// Compact, with keys in their order. Invalid UTF-8 is repaired, and a number that is not finite is null.
std::string to_json(const Json& value);
void append_json(std::string& out, const Json& value);
void append_json_string(std::string& out, std::string_view text);
// Indented, and safe for a terminal: every control character is escaped.
std::string to_pretty_json(const Json& value);

// One spelling for equal values: keys sorted by bytes, and 85.0 written as 85. Fingerprints and the ledger
// depend on these bytes, so they never change.
std::string canonical_json(const Json& value);

// A string as it is; any other value as JSON.
std::string json_to_text(const Json& value);
// "a string", "a number", "a list", "a map", "a boolean" or "null", for messages.
std::string_view json_kind(const Json& value);
// Levels of lists and maps: 0 for a scalar.
std::size_t json_nesting(const Json& value);

// The member, or null if the value is not an object or lacks it.
const Json* json_member(const Json& value, std::string_view key);
// The member's text, or "" if it is absent or not a string.
std::string_view json_text(const Json& value, std::string_view key);

}  // namespace perdure
