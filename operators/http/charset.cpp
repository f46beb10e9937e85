#include "operators/http/charset.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "engine/base/limits.hpp"
#include "engine/base/names.hpp"
#include "engine/base/text.hpp"

namespace perdure {
namespace {

// In lower case, or "". A name holds no slash, after which iconv would read options such as IGNORE.
std::string declared_charset(std::string_view content_type) {
  for (const std::string& parameter : split(lowercase(content_type), ';')) {
    if (!parameter.starts_with("charset=")) continue;
    std::string name = parameter.substr(parameter.find('=') + 1);
    std::erase(name, '"');
    return name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:") == std::string::npos ? name
                                                                                                   : "";
  }
  return {};
}

// On the web these names stand for Windows' supersets, as in WHATWG's Encoding Standard. Under iconv's own
// Shift_JIS a backslash is a yen sign, which breaks JSON.
std::string as_on_the_web(const std::string& name) {
  const auto is_one_of = [&](const auto& labels) { return std::ranges::count(labels, name) > 0; };
  if (is_one_of(names("shift_jis", "shift-jis", "sjis", "x-sjis", "ms_kanji", "csshiftjis"))) return "cp932";
  if (is_one_of(names("iso-8859-1", "iso8859-1", "iso_8859-1", "latin1", "l1", "windows-1252")))
    return "cp1252";
  if (is_one_of(names("gb2312", "gbk", "x-gbk"))) return "gb18030";
  if (is_one_of(names("euc-kr", "ks_c_5601-1987", "windows-949"))) return "cp949";
  return name;
}

// For a byte that iconv refuses. That standard gives a few of them a meaning.
std::string stand_in_for(char byte, std::string_view charset) {
  if (charset == "cp1252") return {'\xC2', byte};  // The control character with that number.
  return charset == "gb18030" && byte == '\x80' ? "€" : "\xFF";
}

}  // namespace

std::optional<std::string> decode_declared_charset(std::string body, std::string_view content_type) {
  const std::string charset = as_on_the_web(declared_charset(content_type));
  if (charset.empty() || charset == "utf-8" || charset == "us-ascii") return body;
  iconv_t opened = iconv_open("UTF-8", charset.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return body;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 16'384> buffer{};
  char* in = body.data();
  std::size_t left = body.size();
  for (bool is_flushed = false; !is_flushed;) {
    is_flushed = left == 0;  // Some charsets hold a letter back, in case an accent follows.
    char* out = buffer.data();
    std::size_t room = buffer.size();
    const bool is_stuck =
        iconv(opened, is_flushed ? nullptr : &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    text.append(buffer.data(), out);
    if (is_stuck) text += left > 0 ? stand_in_for(*in, charset) : "\xFF";
    if (is_stuck && left > 0) {
      ++in;
      --left;
    }
    if (text.size() > Limits::kPayloadBytes) return std::nullopt;
  }
  return text;
}

}  // namespace perdure
