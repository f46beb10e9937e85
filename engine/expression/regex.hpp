#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "engine/base/result.hpp"

namespace re2 {
class RE2;
}

namespace perdure {

// A regular expression in RE2's syntax, matched in linear time. Immutable and cheap to copy.
class Regex {
 public:
  // The error says what is wrong with the pattern.
  static Result<Regex, std::string> compile(std::string_view pattern);

  bool found_in(std::string_view text) const;
  // The most states that matching visits for one byte.
  std::size_t states() const;

 private:
  std::shared_ptr<const re2::RE2> program_;
};

}  // namespace perdure
