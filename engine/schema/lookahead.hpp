#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "engine/schema/budget.hpp"

namespace perdure {

// A pattern that RE2 refuses only for its (?=...), (?!...) or counts over 1000, as Pydantic writes for
// decimals and zod for e-mail addresses. RE2 matches each character; this carries the set of offsets reached
// through the pattern's structure, so it never backtracks, and its recursion follows the pattern and not the
// text.
class LookaheadPattern {
 public:
  struct Term;

  // Empty if anything else in it is not RE2's syntax.
  static std::optional<LookaheadPattern> compile(std::string_view pattern);

  // False if the budget runs out.
  bool found_in(std::string_view text, WorkBudget& budget) const;

 private:
  std::shared_ptr<const Term> root_;
  bool anchored_ = false;
};

}  // namespace perdure
