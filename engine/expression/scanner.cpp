#include "engine/expression/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/base/json_surrogates.hpp"
#include "engine/base/text.hpp"
#include "engine/expression/value.hpp"

namespace perdure {
namespace {

bool scans_as_digit(char c) { return c >= '0' && c <= '9'; }
bool scans_as_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool scans_as_word(char c) { return scans_as_letter(c) || scans_as_digit(c) || c == '_'; }
bool scans_as_non_ascii(char c) { return static_cast<unsigned char>(c) >= 0x80; }
bool scans_as_key(char c) { return scans_as_word(c) || scans_as_non_ascii(c); }

std::size_t scan_while(std::string_view text, std::size_t at, bool (*belongs)(char)) {
  while (at < text.size() && belongs(text[at])) ++at;
  return at;
}

struct ForeignToken {
  std::string_view token;
  std::string_view advice;
};

constexpr auto kForeignTokens = std::to_array<ForeignToken>({
    {"&&", R"(write "and" in place of "&&")"},
    {"||", R"(write "or" in place of "||", or default(A, B) for a fallback)"},
    {"|", "there are no filters; call a function, as in length(x) for x | length"},
    {"=", R"(write "==" to compare)"},
    {"!", R"(write "not" in place of "!")"},
    {"??", R"(write default(A, B) in place of "??")"},
    {"?", R"(write "A if CONDITION else B" in place of "?")"},
    {"~", R"(write "+" to join strings)"},
});

// Appends what the escape at the start of the text stands for. Gives its length, or 0 if it is broken.
std::size_t append_unescaped(std::string& out, std::string_view text) {
  switch (text[1]) {
    case 'n': out += '\n'; break;
    case 'r': out += '\r'; break;
    case 't': out += '\t'; break;
    case '\\':
    case '\'':
    case '"': out += text[1]; break;
    case 'u':
      for (const std::size_t length : {6U, 12U}) {  // One code unit, or a surrogate pair.
        if (const auto decoded = parse_strict_json(fmt::format("\"{}\"", text.substr(0, length)))) {
          out += std::string_view(decoded->get_string());
          return length;
        }
      }
      return 0;
    default: out += text.substr(0, 2);  // Kept whole, so that patterns such as '\d+' read as usual.
  }
  return 2;
}

}  // namespace

ExpressionScanner::ExpressionScanner(std::string_view text, std::size_t offset)
    : text_(text), offset_(offset) {
  advance(0);
}

std::string_view ExpressionScanner::advance(std::size_t bytes) {
  const std::string_view token = text_.substr(offset_, bytes);
  token_end_ = offset_ + bytes;
  offset_ = std::min(text_.find_first_not_of(" \t\r\n", token_end_), text_.size());
  return token;
}

std::string_view ExpressionScanner::peek_word() const {
  return at_number() ? std::string_view() : rest().substr(0, scan_while(rest(), 0, scans_as_word));
}

bool ExpressionScanner::take(std::string_view token) {
  const bool next = scans_as_word(token[0]) ? peek_word() == token : rest().starts_with(token);
  if (next) advance(token.size());
  return next;
}

std::string_view ExpressionScanner::take_key() {
  if (at_number()) return {};
  const std::string_view text = rest();
  std::size_t end = scan_while(text, 0, scans_as_key);
  while (end > 0 && end + 1 < text.size() && text[end] == '-' &&
         (scans_as_letter(text[end + 1]) || scans_as_non_ascii(text[end + 1]))) {
    end = scan_while(text, end + 1, scans_as_key);
  }
  return advance(end);
}

std::string_view ExpressionScanner::take_task_id() {
  return advance(scan_while(rest(), 0, [](char c) { return c == '-' || scans_as_key(c); }));
}

bool ExpressionScanner::at_number() const { return !rest().empty() && scans_as_digit(rest()[0]); }
bool ExpressionScanner::at_string() const { return rest().starts_with('"') || rest().starts_with('\''); }

Result<Json, SyntaxError> ExpressionScanner::take_number() {
  const std::size_t begin = offset_;
  const std::string_view text = rest();
  const auto in_number = [](char c) { return c == '.' || scans_as_word(c); };
  std::size_t end = scan_while(text, text.starts_with('-') ? 1 : 0, in_number);
  const bool at_exponent = text[end - 1] == 'e' || text[end - 1] == 'E';
  if (at_exponent && text.substr(end, 1).find_first_of("+-") == 0) end = scan_while(text, end + 1, in_number);
  const std::string_view token = advance(end);
  // An unquoted date would otherwise be a subtraction.
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  if (digits.size() > 1 && digits[0] == '0' && scans_as_digit(digits[1])) {
    return SyntaxError{begin, "a number cannot start with 0; put a date or a code in quotes"};
  }
  auto number = number_from_text(token);
  if (!number) return SyntaxError{begin, number.error().message};
  return *std::move(number);
}

Result<Json, SyntaxError> ExpressionScanner::take_string() {
  const std::string_view text = rest();
  std::string content;
  for (std::size_t at = 1; at < text.size();) {
    if (text[at] == text[0]) {
      advance(at + 1);
      return Json(content);
    }
    if (text[at] != '\\' || at + 1 == text.size()) {
      content += text[at++];
      continue;
    }
    const std::size_t length = append_unescaped(content, text.substr(at));
    if (length == 0)
      return SyntaxError{offset_ + at, R"(\u needs the four hex digits of a character, as in \u00e9)"};
    at += length;
  }
  return SyntaxError{offset_, fmt::format("this string has no closing {}", text[0])};
}

SyntaxError ExpressionScanner::expected(std::string_view wanted) const {
  const std::string_view text = rest();
  if (text.empty()) return {offset_, fmt::format("expected {}, but the text ends", wanted)};
  if (text.starts_with("\xC2\xA0")) return {offset_, "this is a non-breaking space (U+00A0); retype it"};
  for (const ForeignToken& foreign : kForeignTokens) {
    if (text.starts_with(foreign.token)) return {offset_, std::string(foreign.advice)};
  }
  if (peek_word() == "is")
    return {offset_, R"(write "==" or "!=" in place of "is", or default() for a missing name)"};
  const std::size_t length =
      text.starts_with("}}") ? 2 : std::max<std::size_t>(1, scan_while(text, 0, scans_as_key));
  return {offset_, fmt::format("expected {}, found \"{}\"", wanted,
                               printable(abbreviate(text.substr(0, length), 40)))};
}

}  // namespace perdure
