#pragma once

// Some servers leave a model's reasoning in its text, between <think> and </think>. An answer may also talk
// about those tags, so where a tag stands decides whether it is markup.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace perdure {

// The offsets of the tag outside Markdown's code fences and code spans.
std::vector<std::size_t> find_outside_code(std::string_view text, std::string_view tag);
// Whether a line or a sentence begins after this text.
bool ends_a_sentence(std::string_view before);

// The text without its <think> sections. The first may lack its opening tag, which some chat templates write
// themselves, and a text that ends inside one has not come to its answer, so nothing is left of it.
std::string without_reasoning(std::string_view text);

}  // namespace perdure
