#include "operators/http/charset.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "engine/base/limits.hpp"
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

}  // namespace

std::optional<std::string> decode_declared_charset(std::string body, std::string_view content_type) {
  const std::string charset = declared_charset(content_type);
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
    if (is_stuck) text += '\xFF';
    if (is_stuck && left > 0) {
      ++in;
      --left;
    }
    if (text.size() > Limits::kPayloadBytes) return std::nullopt;
  }
  return text;
}

}  // namespace perdure
