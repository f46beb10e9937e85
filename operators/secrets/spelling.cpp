#include "operators/secrets/spelling.hpp"

#include <fmt/core.h>

#include <bit>

#include "engine/base/json.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

std::string respelt(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string with_lowercase_percents(std::string text) {
  for (std::size_t at = text.find('%'); at != std::string::npos; at = text.find('%', at + 1)) {
    text.replace(at, 3, lowercase(text.substr(at, 3)));
  }
  return text;
}

// Writes each character of valid UTF-8 that is not ASCII as \u escapes.
std::string with_unicode_escapes(std::string_view text) {
  std::string escaped;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto first = static_cast<unsigned char>(text[at]);
    const int length = std::countl_one(first);
    if (length == 0) {
      escaped += text[at];
      continue;
    }
    unsigned code = first & (0x7FU >> length);
    for (int i = 1; i < length; ++i) code = (code << 6U) | (static_cast<unsigned char>(text[++at]) & 0x3FU);
    escaped += code < 0x10000
                   ? fmt::format("\\u{:04x}", code)
                   : fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10U), 0xDC00 + (code & 0x3FFU));
  }
  return escaped;
}

}  // namespace

std::string spell_secret(std::string_view value, PieceKind kind) {
  if (kind == PieceKind::kSecretInUrl) return percent_encode(value);
  if (kind != PieceKind::kSecretInJson) return std::string(value);
  std::string quoted;
  append_json_string(quoted, value);
  return quoted.substr(1, quoted.size() - 2);
}

std::vector<std::string> secret_spellings(std::string_view value) {
  const std::string url = spell_secret(value, PieceKind::kSecretInUrl);
  if (url == value) return {url};  // Most keys need no escapes anywhere.
  const std::string json = spell_secret(value, PieceKind::kSecretInJson);
  const std::string ascii_json = with_unicode_escapes(json);
  return {std::string(value),
          json,
          ascii_json,
          respelt(ascii_json, "/", "\\/"),
          respelt(respelt(respelt(json, "&", "\\u0026"), "<", "\\u003c"), ">", "\\u003e"),
          url,
          with_lowercase_percents(url),
          respelt(url, "%20", "+"),
          respelt(url, "%2F", "/")};
}

}  // namespace perdure
