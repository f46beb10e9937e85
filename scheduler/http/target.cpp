#include "scheduler/http/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

// Removes the text up to and including the separator, and returns what came before it.
std::string_view take_target_part(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

Error bad_target_part(std::string_view part, std::string_view problem) {
  return {errors::kUsage, fmt::format("\"{}\" in the URL {}",
                                      printable(abbreviate(repair_utf8(std::string(part)), 80)), problem)};
}

// Boost.URL would refuse the brackets of "settle[T-17]", which browsers and people leave as they are.
Result<std::string> decode_target_part(std::string_view part, char plus) {
  std::string text;
  for (std::size_t i = 0; i < part.size(); ++i) {
    if (part[i] != '%') {
      text += part[i] == '+' ? plus : part[i];
      continue;
    }
    const std::string_view digits = part.substr(i + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
      return bad_target_part(part, "has a % without two hex digits; write a percent sign as %25");
    }
    text += static_cast<char>(byte);
    i += 2;
  }
  if (find_invalid_utf8(text) != std::string::npos) {
    return bad_target_part(part, "is not UTF-8; percent-encode the UTF-8 bytes of the text");
  }
  return text;
}

}  // namespace

std::string format_request_target(const ApiRequest& request) {
  std::string target = request.path.empty() ? "/" : "";
  for (const std::string& segment : request.path) target += '/' + percent_encode(segment);
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    target += fmt::format("{}{}={}", separator, percent_encode(name), percent_encode(value));
    separator = '&';
  }
  return target;
}

Result<void> parse_request_target(std::string_view target, ApiRequest& request) {
  std::string_view path = take_target_part(target, '?');
  if (path.starts_with("http://") || path.starts_with("https://")) {
    path.remove_prefix(std::min(path.size(), path.find('/', path.find("//") + 2)));
  } else if (!path.starts_with('/')) {
    return bad_target_part(path, "is not a path; start it with /");
  }
  if (path == "/") path = {};
  while (!path.empty()) {
    const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    PERDURE_ASSIGN(std::string decoded, decode_target_part(segment, '+'));
    request.path.push_back(std::move(decoded));
    path.remove_prefix(segment.size() + 1);
  }
  while (!target.empty()) {
    std::string_view pair = take_target_part(target, '&');
    if (pair.empty()) continue;
    PERDURE_ASSIGN(std::string name, decode_target_part(take_target_part(pair, '='), ' '));
    PERDURE_ASSIGN(std::string value, decode_target_part(pair, ' '));
    request.query.emplace_back(std::move(name), std::move(value));
  }
  return {};
}

}  // namespace perdure
