#pragma once

// Results are text, but a call may return other bytes. It has acted all the same, so it stays a success, and
// its result begins with a notice that bytes were replaced. The notice is part of the result so that it goes
// wherever that does: to the model, into a replay, and to another run that reuses it under a key. Such a
// result never becomes an output.

#include <string>
#include <string_view>

#include "engine/base/result.hpp"

namespace perdure {

// `text` is a result in valid UTF-8, and `was_text` whether it came so. If bytes were replaced, the notice
// goes first.
std::string note_replaced_bytes(std::string text, bool was_text);

bool is_utf8(std::string_view bytes);

// An errors::kInvalidOutput that shows the place, if the result has the notice.
Result<void> check_is_text(std::string_view result);

// Whether repair_utf8() may have changed this text.
bool has_replacement_character(std::string_view text);

}  // namespace perdure
