#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/base/time.hpp"

namespace perdure {

// Allows `burst` at once, and from then on one in each `interval`.
class RateLimit {
 public:
  struct Rule {
    std::int64_t burst = 1;
    Duration interval{};
  };

  bool take(Rule rule, SteadyTime now) {
    const SteadyTime from = std::max(paid_until_, now);
    if (from - now > rule.interval * (rule.burst - 1)) return false;
    paid_until_ = from + rule.interval;
    return true;
  }

 private:
  SteadyTime paid_until_ = SteadyTime::min();
};

}  // namespace perdure
