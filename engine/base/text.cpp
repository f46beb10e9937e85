#include "engine/base/text.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <numeric>

#include "engine/base/byte_scan.hpp"
#include "engine/base/characters.hpp"

namespace perdure {
namespace {

// Insertions, deletions, replacements and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(above.begin(), above.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
    std::swap(older, above);
    std::swap(above, row);
  }
  return above[b.size()];
}

}  // namespace

std::size_t find_invalid_utf8(std::string_view text) {
  const auto is_not_ascii = [](std::uint64_t word) { return (word & kTopOfEachByte) != 0; };
  for (std::size_t at = 0; (at = skip_words_until(text, at, is_not_ascii)) < text.size();) {
    // That word, and the rest of its last character.
    std::size_t end = std::min(at + sizeof(std::uint64_t), text.size());
    const std::size_t furthest = std::min(end + 3, text.size());
    while (end < furthest && continues_character(text[end])) ++end;
    const std::string_view part = text.substr(at, end - at);
    const auto* const bad = utf8::find_invalid(part.begin(), part.end());
    if (bad != part.end()) return static_cast<std::size_t>(bad - text.begin());
    at = end;
  }
  return std::string_view::npos;
}

std::string repair_utf8(std::string text) {
  std::string_view rest = text;
  std::size_t bad = find_invalid_utf8(rest);
  if (bad == std::string_view::npos) return text;
  std::string repaired;
  for (; bad != std::string_view::npos; bad = find_invalid_utf8(rest)) {
    repaired.append(rest.substr(0, bad)).append("\xEF\xBF\xBD");
    rest.remove_prefix(bad + 1);
  }
  repaired.append(rest);
  return repaired;
}

std::string abbreviate(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  return std::string(page_of(text, 0, bytes).first) + "...";
}

std::pair<std::string_view, std::size_t> page_of(std::string_view text, std::size_t from, std::size_t bytes) {
  const auto start_of_character = [text](std::size_t at) {
    at = std::min(at, text.size());
    while (at > 0 && at < text.size() && continues_character(text[at])) --at;
    return at;
  };
  const std::size_t first = start_of_character(from);
  const std::size_t end = start_of_character(first + bytes);
  return {text.substr(first, end - first), end};
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find(separator));
    if (!trim(piece).empty()) pieces.emplace_back(trim(piece));
    text.remove_prefix(std::min(text.size(), piece.size() + 1));
  }
  return pieces;
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

namespace {

// The C1 controls, and the characters that break a line or reorder one.
bool steers_layout(std::uint32_t code) {
  return (code >= 0x80 && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string valid = repair_utf8(std::string(text));
  std::string shown;
  shown.reserve(valid.size());
  for (auto next = valid.begin(); next != valid.end();) {
    const auto start = next;
    const std::uint32_t code = utf8::unchecked::next(next);
    if (steers_layout(code)) {
      shown += fmt::format("\\u{:04x}", code);
    } else if ((code < 0x20 && code != '\n' && code != '\t') || code == 0x7F) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown.append(start, next);
    }
  }
  return shown;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool unreserved = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                            c == '-' || c == '.' || c == '_' || c == '~';
    if (unreserved) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:@+,/";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return quoted + "'";
}

std::string did_you_mean(std::string_view name, const std::vector<std::string_view>& known) {
  constexpr std::size_t kLongestCompared = 100;
  if (name.size() > kLongestCompared) return {};
  const std::string lower = lowercase(name);
  std::size_t best_distance = std::max<std::size_t>(1, name.size() / 3) + 1;
  std::string_view best;
  for (const std::string_view candidate : known) {
    const std::size_t gap = std::max(candidate.size(), name.size()) - std::min(candidate.size(), name.size());
    if (gap >= best_distance) continue;
    const std::size_t distance = edit_distance(lower, lowercase(candidate));
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best.empty() ? std::string() : fmt::format("; did you mean \"{}\"?", best);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace perdure
