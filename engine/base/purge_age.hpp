#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "engine/base/text.hpp"

namespace perdure {

// Purging cannot be undone, so an age that may be a slip is not taken at its word. The complaint goes on from
// the name of the key or flag.
inline std::optional<std::string> doubt_about_purge_age(std::string_view age) {
  age = trim(age);
  const std::string_view digits = age.substr(0, age.find_first_not_of("0123456789."));
  const std::string unit = lowercase(trim(age.substr(digits.size())));
  const std::string number = abbreviate(digits, 60);
  if (digits.empty()) return std::nullopt;
  if (unit.empty()) return fmt::format("needs a unit, as in {}d", number);
  if (unit != "m") return std::nullopt;
  return fmt::format("could mean minutes or months; write {}min, or months as days, as in 180d", number);
}

}  // namespace perdure
