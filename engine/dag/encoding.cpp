#include "engine/dag/encoding.hpp"

#include <fmt/core.h>
#include <utf8.h>

#include <boost/endian/conversion.hpp>
#include <iterator>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

DecodedText decode_utf16_file(std::string_view bytes, bool big_endian) {
  constexpr const char* kFault = "the file is UTF-16, but has half a character here; save it again as UTF-8";
  const auto load = big_endian ? boost::endian::load_big_u16 : boost::endian::load_little_u16;
  std::u16string units;
  for (; bytes.size() >= 2; bytes.remove_prefix(2))
    units += static_cast<char16_t>(load(reinterpret_cast<const unsigned char*>(&bytes.front())));
  DecodedText decoded{.fault = bytes.empty() ? "" : kFault};
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(decoded.text));
  } catch (const utf8::exception&) {
    decoded.fault = kFault;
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

DecodedText decode_as_declared(std::string_view bytes) {
  if (bytes.starts_with("\xFE\xFF")) return decode_utf16_file(bytes.substr(2), true);
  if (bytes.starts_with("\xFF\xFE")) return decode_utf16_file(bytes.substr(2), false);
  return decode_utf8_file(bytes.substr(utf8::starts_with_bom(bytes.begin(), bytes.end()) ? 3 : 0));
}

}  // namespace

DecodedText decode_file(std::string_view bytes) {
  DecodedText decoded = decode_as_declared(bytes);
  std::string& text = decoded.text;
  if (const std::size_t nul = text.find('\0'); nul != std::string::npos) {
    text.resize(nul);
    decoded.fault =
        "this is a NUL character; the file may be in UTF-16 without a byte-order mark or in UTF-32, so save "
        "it as UTF-8";
  }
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
