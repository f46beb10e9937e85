#include "engine/dag/typing_slips.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

struct OddCharacter {
  std::string_view bytes;
  std::string_view name;
};

constexpr std::array<OddCharacter, 6> kOddSpaces{{
    {"\xC2\xA0", "a non-breaking space (U+00A0)"},
    {"\xE2\x80\xAF", "a non-breaking space (U+202F)"},
    {"\xE2\x80\x83", "an em space (U+2003)"},
    {"\xE3\x80\x80", "an ideographic space (U+3000)"},
    {"\xE2\x80\x8B", "a zero-width space (U+200B)"},
    {"\xEF\xBB\xBF", "a byte-order mark (U+FEFF)"},
}};

constexpr std::array<std::string_view, 5> kCurlyQuotes{"“", "”", "„", "‘", "’"};

TypingSlip odd_space_slip(std::size_t offset, const OddCharacter& space) {
  return {offset, fmt::format("this is {}, not a plain space; retype or remove it", space.name)};
}

TypingSlip curly_quote_slip(std::size_t offset) {
  return {offset, "this curly quote does not quote; use straight quotes (\") in its place, or around it"};
}

// Text such as `“Hello” she said` is prose. One quoted phrase, or the first part of one, is a slip.
bool is_wrapped_in_curly_quotes(std::string_view value) {
  const auto any_quote = [](auto test) { return std::ranges::any_of(kCurlyQuotes, test); };
  if (!any_quote([&](std::string_view quote) { return value.starts_with(quote); })) return false;
  const std::string_view rest = value.substr(kCurlyQuotes[0].size());
  return any_quote([&](std::string_view quote) { return rest.ends_with(quote); }) ||
         !any_quote([&](std::string_view quote) { return rest.find(quote) != std::string_view::npos; });
}

// The code of the character that the text starts with, if YAML forbids it or libyaml would end a line at it.
std::optional<unsigned> forbidden_yaml_code(std::string_view text) {
  const auto byte = static_cast<unsigned char>(text[0]);
  if ((byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F) return byte;
  if (byte == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0) return static_cast<unsigned char>(text[1]);
  if (byte == 0xE2 && text.starts_with("\xE2\x80\xA8")) return 0x2028;
  if (byte == 0xE2 && text.starts_with("\xE2\x80\xA9")) return 0x2029;
  return std::nullopt;
}

}  // namespace

std::optional<TypingSlip> slip_in_yaml_text(std::string_view text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] > '%' && text[at] <= '~') continue;
    if (const auto code = forbidden_yaml_code(text.substr(at))) {
      return TypingSlip{at, fmt::format("this is the invisible control character U+{0:04X}; remove it, or "
                                        "write \\u{0:04X} inside double quotes",
                                        *code)};
    }
    // libyaml takes quadratic time over these, and no tag that they could name is known.
    if ((at == 0 || text[at - 1] == '\n') && text.substr(at).starts_with("%TAG")) {
      return TypingSlip{at, "%TAG directives are not supported; remove this line"};
    }
  }
  return std::nullopt;
}

std::optional<TypingSlip> slip_in_unquoted(std::string_view value, bool is_key) {
  if (std::ranges::none_of(value, [](char c) { return static_cast<unsigned char>(c) >= 0x80; })) {
    return std::nullopt;
  }
  for (const OddCharacter& space : kOddSpaces) {
    for (std::size_t at = value.find(space.bytes); at != std::string_view::npos;
         at = value.find(space.bytes, at + 1)) {
      const bool at_edge = at == 0 || at + space.bytes.size() == value.size();
      if (is_key || at_edge || value[at - 1] == ':' || value.substr(0, at) == "-") {
        return odd_space_slip(at, space);
      }
    }
  }
  if (is_wrapped_in_curly_quotes(value)) return curly_quote_slip(0);
  return std::nullopt;
}

std::optional<TypingSlip> slip_at_start(std::string_view text) {
  for (const OddCharacter& space : kOddSpaces) {
    if (text.starts_with(space.bytes)) return odd_space_slip(0, space);
  }
  for (const std::string_view quote : kCurlyQuotes) {
    if (text.starts_with(quote)) return curly_quote_slip(0);
  }
  return std::nullopt;
}

std::optional<TypingSlip> slip_on_yaml_line(std::string_view text, std::size_t offset) {
  const std::size_t start = text.substr(0, offset).rfind('\n') + 1;
  const std::string_view line = text.substr(start, text.find('\n', offset) - start);
  const std::size_t tab = line.substr(0, line.find_first_not_of(" \t-")).find('\t');
  if (tab != std::string_view::npos) {
    return TypingSlip{start + tab, "this line is indented with a tab; YAML needs spaces"};
  }
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool apostrophe = at > 0 && line[at - 1] != ' ' && line.substr(at).starts_with("’");
    if (static_cast<unsigned char>(line[at]) < 0xC0 || apostrophe) continue;
    if (auto slip = slip_at_start(line.substr(at))) return TypingSlip{start + at, std::move(slip->message)};
  }
  if (constexpr std::string_view kKey = "schedule:"; line.starts_with(kKey)) {
    const std::string_view value = trim(line.substr(kKey.size()));
    if (value.starts_with('*') || value.starts_with('@')) {
      return TypingSlip{static_cast<std::size_t>(value.data() - text.data()),
                        R"(YAML cannot start text with * or @; put the schedule in quotes, like "@daily")"};
    }
  }
  if (text.substr(offset).starts_with("{{")) return TypingSlip{offset, kUnquotedTemplate};
  return std::nullopt;
}

}  // namespace perdure
