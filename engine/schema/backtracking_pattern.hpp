#pragma once

#include <memory>
#include <string_view>

#include "engine/schema/budget.hpp"
#include "engine/schema/pattern_dialect.hpp"

namespace perdure {

// A pattern that RE2 refuses for its (?=...), its (?!...) or a count over 1,000, as Pydantic writes for
// decimals and zod for e-mail addresses. PCRE2 matches it. Backtracking can take exponential time, so every
// step is charged to the budget.
class BacktrackingPattern {
 public:
  // The syntax has been checked. If the pattern is too large to compile, it uses up every budget.
  explicit BacktrackingPattern(const TranslatedPattern& pattern);

  // False if the budget runs out.
  bool found_in(std::string_view text, WorkBudget& budget) const;

 private:
  std::shared_ptr<const void> program_;
  std::size_t longest_text_;
  std::size_t cost_of_a_step_;
};

}  // namespace perdure
