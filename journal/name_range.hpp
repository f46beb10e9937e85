#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace perdure {

// The first name past those that have the prefix, or if `before` is given, `prefix + before`. Nothing if no
// name is past them.
inline std::optional<std::string> end_of_names(std::string_view prefix,
                                               std::optional<std::string_view> before = std::nullopt) {
  if (before) return std::string(prefix).append(*before);
  std::string past(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  if (past.empty()) return std::nullopt;
  past.back() = static_cast<char>(past.back() + 1);
  return past;
}

}  // namespace perdure
