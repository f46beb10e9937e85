#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perdure {

// A body in UTF-8, converted from the charset that its Content-Type declares. It stays as it is if that is
// none, or a name that iconv does not know. What is no character in that charset becomes the byte 0xFF, which
// is none in UTF-8 either, so that readers have one kind of bad byte to look for.
// Names such as latin1 and Shift_JIS mean what they do in a browser.
// Nothing, if the result is larger than Limits::kPayloadBytes.
std::optional<std::string> decode_declared_charset(std::string body, std::string_view content_type);

}  // namespace perdure
