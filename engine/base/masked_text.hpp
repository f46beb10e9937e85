#pragma once

// Text is recorded with a marker, ***[masked:NAME], in place of each secret's value. Bare stars could not be
// told from text that really holds them, and would reach conditions and receivers as if they were the data.
// The marker travels with the text, through records, replays and a model's answers, so whatever needs the
// true value can refuse the text and name the variable.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/base/error.hpp"
#include "engine/base/json.hpp"

namespace perdure {

struct MaskMarker {
  std::string_view variable;
  std::string_view seal;  // If any, it follows the name after a #. See operators/secrets/seal.hpp.
};

std::string text_of_marker(MaskMarker marker);

// The variable of the first marker. Of a value, every string and key is searched.
std::optional<std::string> masked_variable_in(std::string_view text);
std::optional<std::string> masked_variable_within(const Json& value);

std::string replace_markers(std::string_view text, const std::function<std::string(MaskMarker)>& replacement);
// With *** for each marker, which is how format 1 masked.
std::string with_bare_markers(std::string_view text);

// errors::kMaskedSecret, for `what` that holds the variable's marker where its true value is needed.
Error masked_secret_error(std::string_view what, std::string_view variable);

}  // namespace perdure
