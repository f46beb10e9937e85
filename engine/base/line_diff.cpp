#include "engine/base/line_diff.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace perdure {
namespace {

using DiffLines = std::span<const std::string_view>;

struct MarkedLine {
  char mark = ' ';
  std::string_view text;
};

std::vector<std::string_view> lines_to_compare(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

void mark_all(std::vector<MarkedLine>& marked, char mark, DiffLines lines) {
  for (const std::string_view line : lines) marked.push_back({mark, line});
}

// Keeps a longest common subsequence. Where the table for that would be large, all counts as replaced.
void mark_changes(std::vector<MarkedLine>& marked, DiffLines before, DiffLines after) {
  constexpr std::size_t kLargestTable = 4'000'000;
  std::size_t i = 0;
  std::size_t j = 0;
  if (const std::size_t width = after.size() + 1; before.size() < kLargestTable / width) {
    std::vector<std::uint32_t> table((before.size() + 1) * width);
    const auto common = [&](std::size_t row, std::size_t column) -> std::uint32_t& {
      return table[(row * width) + column];
    };
    for (std::size_t row = before.size(); row-- > 0;) {
      for (std::size_t column = after.size(); column-- > 0;) {
        common(row, column) = before[row] == after[column]
                                  ? common(row + 1, column + 1) + 1
                                  : std::max(common(row + 1, column), common(row, column + 1));
      }
    }
    while (i < before.size() && j < after.size()) {
      if (before[i] == after[j]) {
        marked.push_back({' ', before[i++]});
        ++j;
      } else if (common(i + 1, j) >= common(i, j + 1)) {
        marked.push_back({'-', before[i++]});
      } else {
        marked.push_back({'+', after[j++]});
      }
    }
  }
  mark_all(marked, '-', before.subspan(i));
  mark_all(marked, '+', after.subspan(j));
}

}  // namespace

std::string line_diff(std::string_view before, std::string_view after) {
  if (before == after) return {};
  const std::vector<std::string_view> old_lines = lines_to_compare(before);
  const std::vector<std::string_view> new_lines = lines_to_compare(after);
  const std::size_t shorter = std::min(old_lines.size(), new_lines.size());
  std::size_t head = 0;
  std::size_t tail = 0;
  while (head < shorter && old_lines[head] == new_lines[head]) ++head;
  while (head + tail < shorter &&
         old_lines[old_lines.size() - 1 - tail] == new_lines[new_lines.size() - 1 - tail])
    ++tail;
  std::vector<MarkedLine> marked;
  mark_all(marked, ' ', DiffLines(old_lines).first(head));
  mark_changes(marked, DiffLines(old_lines).subspan(head, old_lines.size() - head - tail),
               DiffLines(new_lines).subspan(head, new_lines.size() - head - tail));
  mark_all(marked, ' ', DiffLines(old_lines).last(tail));

  constexpr std::size_t kContext = 3;
  std::string text;
  bool is_in_gap = false;
  for (std::size_t at = 0; at < marked.size(); ++at) {
    const std::size_t first = at - std::min(at, kContext);
    const auto around = std::span(marked).subspan(first, std::min(marked.size(), at + kContext + 1) - first);
    const bool is_shown =
        std::ranges::any_of(around, [](const MarkedLine& line) { return line.mark != ' '; });
    if (is_shown) text.append(1, marked[at].mark).append(marked[at].text).append("\n");
    if (!is_shown && !is_in_gap) text += "@@\n";
    is_in_gap = !is_shown;
  }
  return text;
}

}  // namespace perdure
