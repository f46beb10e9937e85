#include "engine/records/step.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace perdure {

std::string format_path(const StepPath& path) { return fmt::format("{}", fmt::join(path, ".")); }

bool follows_from(const StepPath& path, const StepPath& cause) {
  const auto [own, other] = std::ranges::mismatch(path, cause);
  if (other == cause.end()) return true;
  if (own == path.end()) return false;
  // A later turn has seen everything before it, but the calls of one answer know nothing of each other.
  const bool is_turn = (own - path.begin()) % 2 == 0;
  return is_turn && *own > *other;
}

bool is_within(const StepPath& path, const StepPath& outer) {
  return path.size() > outer.size() && std::equal(outer.begin(), outer.end(), path.begin());
}

}  // namespace perdure
