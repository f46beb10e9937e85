#include "engine/records/step_path.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/check.hpp"

namespace perdure {

StepPath StepPath::turn(std::uint32_t number) const {
  PERDURE_CHECK(is_task() || is_call());
  return with(number);
}

StepPath StepPath::call(std::uint32_t number) const {
  PERDURE_CHECK(!is_task() && !is_call());
  return with(number);
}

StepPath StepPath::compaction(std::uint32_t number) const {
  const StepPath before = previous().with(0);
  // Discoveries stand at 0.0.N.
  return (is_first_turn() ? before.with(0).with(0) : before).with(number);
}

StepPath StepPath::next() const {
  StepPath path = *this;
  ++path.numbers_.back();
  return path;
}

StepPath StepPath::previous() const {
  StepPath path = *this;
  --path.numbers_.back();
  return path;
}

StepPath StepPath::answer() const {
  PERDURE_CHECK(is_call());
  return first(numbers_.size() - 1);
}

StepPath StepPath::caller() const { return first(2 * nesting()); }

StepPath StepPath::outermost_call() const { return first(2); }

bool StepPath::is_within(const StepPath& outer) const {
  return numbers_.size() > outer.numbers_.size() &&
         std::equal(outer.numbers_.begin(), outer.numbers_.end(), numbers_.begin());
}

bool StepPath::follows_from(const StepPath& cause) const {
  const auto [own, other] = std::ranges::mismatch(numbers_, cause.numbers_);
  if (other == cause.numbers_.end()) return true;
  if (own == numbers_.end()) return false;
  // A later turn has seen everything before it, but the calls of one answer know nothing of each other.
  const bool is_turn = (own - numbers_.begin()) % 2 == 0;
  return is_turn && *own > *other;
}

std::string StepPath::text() const { return fmt::format("{}", fmt::join(numbers_, ".")); }

StepPath StepPath::with(std::uint32_t last) const {
  StepPath path;
  path.numbers_.reserve(numbers_.size() + 1);
  path.numbers_.assign(numbers_.begin(), numbers_.end());
  path.numbers_.push_back(last);
  return path;
}

StepPath StepPath::first(std::size_t count) const {
  PERDURE_CHECK(count <= numbers_.size());
  StepPath path;
  path.numbers_.assign(numbers_.begin(), numbers_.begin() + static_cast<std::ptrdiff_t>(count));
  return path;
}

}  // namespace perdure
