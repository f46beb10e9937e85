#include "engine/dag/encoding.hpp"

#include <fmt/core.h>

#include <cstdint>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

void append_code_point_as_utf8(std::string& out, std::uint32_t code) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  unsigned following = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  out += static_cast<char>((0xFF80U >> following) | (code >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * following)) & 0x3FU));
}

DecodedText decode_utf16_file(std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](std::size_t at) -> std::uint32_t {
    if (at + 1 >= bytes.size()) return 0;
    const std::uint32_t first = static_cast<unsigned char>(bytes[at]);
    const std::uint32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? (first << 8U) | second : (second << 8U) | first;
  };
  DecodedText decoded;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::uint32_t code = unit_at(at);
    if ((code & 0xFC00U) == 0xD800 && (unit_at(at + 2) & 0xFC00U) == 0xDC00) {
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
    } else if ((code & 0xF800U) == 0xD800 || at + 1 == bytes.size()) {
      decoded.fault = "the file is UTF-16, but has half a character here; save it again as UTF-8";
      break;
    }
    append_code_point_as_utf8(decoded.text, code);
  }
  return decoded;
}

DecodedText decode_utf8_file(std::string_view bytes) {
  const std::size_t bad = find_invalid_utf8(bytes);
  DecodedText decoded{std::string(bytes.substr(0, bad))};
  if (bad != std::string_view::npos) {
    decoded.fault = fmt::format(
        "the byte 0x{:02X} is not UTF-8; the file may be in Latin-1 or Windows-1252, so save it as UTF-8",
        static_cast<unsigned char>(bytes[bad]));
  }
  return decoded;
}

DecodedText decode_by_first_bytes(std::string_view bytes) {
  using namespace std::string_view_literals;
  const bool utf32 = bytes.size() >= 4 && (bytes.starts_with("\0\0"sv) != (bytes.substr(2, 2) == "\0\0"sv));
  if (utf32) return {"", "the file is UTF-32 or is not text; save it as UTF-8"};
  // Without a byte-order mark, a first character in ASCII gives UTF-16 away.
  if (bytes.size() >= 2 && (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0')) {
    return decode_utf16_file(bytes, true);
  }
  if (bytes.size() >= 2 && (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0')) {
    return decode_utf16_file(bytes, false);
  }
  return decode_utf8_file(bytes);
}

}  // namespace

DecodedText decode_file(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  DecodedText decoded = decode_by_first_bytes(bytes);
  std::string& text = decoded.text;
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::size_t kept = text.find('\r');
  if (kept == std::string::npos) return decoded;
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return decoded;
}

}  // namespace perdure
