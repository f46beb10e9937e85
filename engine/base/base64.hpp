#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perdure {

std::string encode_base64(std::string_view bytes);
// With or without its padding.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace perdure
