#include "engine/workers/reasoning.hpp"

#include <algorithm>

#include "engine/base/json.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

constexpr std::string_view kThinkOpen = "<think>";
constexpr std::string_view kThinkClose = "</think>";

// Talk about a tag has it as a word of a sentence, or in quotes. Markup touches the text around it.
bool is_talked_about(std::string_view before, std::string_view after) {
  if (ends_a_sentence(before)) return false;
  const char next = after.empty() ? ' ' : after.front();
  if (std::string_view("\"'*").find(next) != std::string_view::npos && before.back() == next) return true;
  return std::string_view(" \t(").find(before.back()) != std::string_view::npos &&
         std::string_view(" \t\r\n.,;:!?)/<").find(next) != std::string_view::npos;
}

std::vector<std::size_t> find_markup(std::string_view text, std::string_view tag) {
  std::vector<std::size_t> found = find_outside_code(text, tag);
  std::erase_if(found, [&](std::size_t at) {
    return is_talked_about(text.substr(0, at), text.substr(at + tag.size()));
  });
  return found;
}

std::vector<std::size_t> find_outside_spans(std::string_view line, std::string_view tag) {
  std::vector<std::size_t> found;
  const std::size_t last_backtick = line.rfind('`');
  std::size_t opened_by = 0;  // A span ends at as many backticks as began it.
  for (std::size_t at = 0; at < line.size();) {
    const std::size_t backticks = std::min(line.find_first_not_of('`', at), line.size()) - at;
    if (opened_by == 0 && line.substr(at).starts_with(tag)) found.push_back(at);
    at += std::max<std::size_t>(backticks, 1);
    if (backticks == opened_by) {
      opened_by = 0;
    } else if (opened_by == 0 && at <= last_backtick) {
      opened_by = backticks;
    }
  }
  return found;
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

bool ends_a_sentence(std::string_view before) {
  constexpr auto kEnds = names("\n", ".", "!", "?", "。", "！", "？", "</think>");
  before = before.substr(0, before.find_last_not_of(" \t") + 1);
  return before.empty() ||
         std::ranges::any_of(kEnds, [&](std::string_view end) { return before.ends_with(end); });
}

std::vector<std::size_t> find_outside_code(std::string_view text, std::string_view tag) {
  std::vector<std::size_t> found;
  if (text.find(tag) == std::string_view::npos) return found;
  bool is_fenced = false;
  for (std::size_t start = 0; start < text.size();) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    if (trim(line).starts_with("```") || trim(line).starts_with("~~~")) is_fenced = !is_fenced;
    if (!is_fenced) {
      for (const std::size_t at : find_outside_spans(line, tag)) found.push_back(start + at);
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
    if (close == std::string_view::npos) {
      // With a space after it, it is the subject of a sentence.
      if (text.substr(open + kThinkOpen.size()).starts_with(' ')) break;
      return {};
    }
    kept += text.substr(from, open - from);
    from = close + kThinkClose.size();
    // The space on one side is enough to part what is left.
    if (open > 0 && trim(text.substr(open - 1, 1)).empty())
      from = std::min(text.size(), text.find_first_not_of(" \t\r\n", from));
  }
  return from == 0 ? std::string(text) : std::string(trim(kept += text.substr(from)));
}

}  // namespace perdure
