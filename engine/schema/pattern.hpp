#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "engine/expression/regex.hpp"
#include "engine/schema/backtracking_pattern.hpp"
#include "engine/schema/budget.hpp"

namespace perdure {

// A schema's regular expression, in JavaScript's syntax less lookbehind and backreferences.
class SchemaPattern {
 public:
  static Result<SchemaPattern, std::string> compile(std::string_view source);

  // False if the budget runs out.
  bool found_in(std::string_view text, WorkBudget& budget) const;
  const std::string& source() const { return source_; }

 private:
  std::string source_;
  std::variant<Regex, BacktrackingPattern> matcher_;
};

}  // namespace perdure
