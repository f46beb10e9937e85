#pragma once

// Some servers leave a model's reasoning in its text, between <think> and </think>. An answer may also talk
// about those tags, so where a tag stands decides whether it is markup.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

// The offsets at which the tag begins a line or a sentence, outside Markdown's code fences.
std::vector<std::size_t> find_markup(std::string_view text, std::string_view tag);

// The text without its <think> sections. The first may lack its opening tag, which some chat templates write
// themselves, and one that nothing but reasoning precedes may lack its closing tag.
std::string without_reasoning(std::string_view text);

}  // namespace perdure
