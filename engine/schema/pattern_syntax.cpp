#include "engine/schema/pattern_syntax.hpp"

#include <algorithm>
#include <charconv>

namespace perdure {
namespace {

bool take_pattern_count(std::string_view& text, std::size_t& count) {
  // No text is this long, and RE2 takes a count with more digits for plain text.
  constexpr std::size_t kLargest = 99'999'999;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (end == text.begin()) return false;
  count = error == std::errc() ? std::min(count, kLargest) : kLargest;
  text = {end, text.end()};
  return true;
}

}  // namespace

std::optional<PatternCounts> read_pattern_counts(std::string_view text) {
  if (!text.starts_with('{')) return std::nullopt;
  std::string_view rest = text.substr(1);
  PatternCounts counts;
  if (!take_pattern_count(rest, counts.least)) return std::nullopt;
  counts.most = counts.least;
  if (rest.starts_with(',')) {
    rest.remove_prefix(1);
    if (!take_pattern_count(rest, counts.most)) counts.most = PatternCounts::kUnbounded;
  }
  if (!rest.starts_with('}')) return std::nullopt;
  counts.length = text.size() - rest.size() + 1;
  return counts;
}

std::size_t class_member_length(std::string_view text) {
  constexpr std::string_view kLongestName = "[:^xdigit:]";
  if (text.starts_with('\\')) return 2;
  const std::size_t end = text.starts_with("[:") ? text.substr(0, kLongestName.size()).find(":]", 2) : 0;
  return end == 0 || end == std::string_view::npos ? 1 : end + 2;
}

}  // namespace perdure
