#pragma once

// A program that cuts a string inside an emoji writes half of a surrogate pair, such as "\ud83d", which is no
// character. parse_json() reads it as U+FFFD.

#include <string>
#include <string_view>

#include "engine/base/json.hpp"

namespace perdure {

// The JSON text with \ufffd in place of each such escape. Offsets stay as they are.
std::string mend_surrogates(std::string json);

// As parse_json(), but such an escape is an error. What a model wrote is read with it, and is mended before
// it is recorded: an answer that format 1 recorded with one was refused then, and must be refused on replay
// too.
Result<Json, JsonError> parse_strict_json(std::string_view text, std::size_t max_nesting = Limits::kNesting);

}  // namespace perdure
