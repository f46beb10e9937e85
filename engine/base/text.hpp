#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perdure {

// Replaces each byte that is not part of valid UTF-8 with U+FFFD.
std::string repair_utf8(std::string text);
// The offset of the first byte that is not valid UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view text);

// At most `bytes` of the text, cut at a character, with "..." where something was left out.
std::string abbreviate(std::string_view text, std::size_t bytes);
// At most `bytes` of the text from `from` on, cut at characters, with the offset at which that ends.
std::pair<std::string_view, std::size_t> page_of(std::string_view text, std::size_t from, std::size_t bytes);
std::string_view trim(std::string_view text);
// The trimmed pieces between separators, less the empty ones.
std::vector<std::string> split(std::string_view text, char separator);
std::string lowercase(std::string_view text);

// Shows control characters (but for newline and tab) as escapes, so that text cannot steer a terminal.
std::string printable(std::string_view text);

// Encodes all but RFC 3986's unreserved characters.
std::string percent_encode(std::string_view text);

// The text as one word of a shell command that a message suggests.
std::string shell_word(std::string_view text);

// `; did you mean "tickets"?` for the nearest of the known names, or "" if none is near.
std::string did_you_mean(std::string_view name, const std::vector<std::string_view>& known);

// "1 task", "2 tasks".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace perdure
