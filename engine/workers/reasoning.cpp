#include "engine/workers/reasoning.hpp"

#include <algorithm>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::string_view kThinkOpen = "<think>";
constexpr std::string_view kThinkClose = "</think>";

// `before` is the line up to the tag. A tag may also follow another.
bool begins_a_sentence(std::string_view before) {
  constexpr auto kEnds = names(".", "!", "?", "。", "！", "？", "</think>");
  before = before.substr(0, before.find_last_not_of(" \t") + 1);
  return before.empty() ||
         std::ranges::any_of(kEnds, [&](std::string_view end) { return before.ends_with(end); });
}

std::string_view after_leading_reasoning(std::string_view text) {
  const std::vector<std::size_t> ends = find_markup(text.substr(0, text.find(kThinkOpen)), kThinkClose);
  if (!ends.empty()) text = trim(text.substr(ends.front() + kThinkClose.size()));
  while (trim(text).starts_with(kThinkOpen)) {
    const std::size_t end = text.find(kThinkClose);
    text = end == std::string_view::npos ? std::string_view() : trim(text.substr(end + kThinkClose.size()));
  }
  return text;
}

}  // namespace

std::vector<std::size_t> find_markup(std::string_view text, std::string_view tag) {
  std::vector<std::size_t> found;
  if (text.find(tag) == std::string_view::npos) return found;
  bool is_fenced = false;
  for (std::size_t start = 0; start < text.size();) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    if (trim(line).starts_with("```") || trim(line).starts_with("~~~")) is_fenced = !is_fenced;
    for (std::size_t at = 0; !is_fenced && (at = line.find(tag, at)) != std::string_view::npos; ++at) {
      if (begins_a_sentence(line.substr(0, at))) found.push_back(start + at);
    }
    start += line.size() + 1;
  }
  return found;
}

std::string without_reasoning(std::string_view text) {
  // Within JSON a tag is part of a string.
  if (text.find("think>") == std::string_view::npos || parse_json(text)) return std::string(text);
  text = after_leading_reasoning(text);
  if (parse_json(text)) return std::string(text);
  std::string kept;
  std::size_t from = 0;
  for (const std::size_t open : find_markup(text, kThinkOpen)) {
    if (open < from) continue;
    const std::size_t close = text.find(kThinkClose, open);
    if (close == std::string_view::npos) break;
    kept += text.substr(from, open - from);
    from = close + kThinkClose.size();
    // The space on one side is enough to part what is left.
    if (open > 0 && trim(text.substr(open - 1, 1)).empty())
      from = std::min(text.size(), text.find_first_not_of(" \t\r\n", from));
  }
  return from == 0 ? std::string(text) : std::string(trim(kept += text.substr(from)));
}

}  // namespace perdure
