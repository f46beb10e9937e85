#pragma once

#include <cstddef>

namespace perdure {

// The steps left for checking one value. Once they run out, no verdict reached since can be trusted.
class WorkBudget {
 public:
  explicit WorkBudget(std::size_t steps) : left_(steps) {}

  bool spend(std::size_t steps) {
    exhausted_ = exhausted_ || steps > left_;
    if (!exhausted_) left_ -= steps;
    return !exhausted_;
  }
  void exhaust() { exhausted_ = true; }
  bool exhausted() const { return exhausted_; }
  std::size_t left() const { return left_; }

 private:
  std::size_t left_;
  bool exhausted_ = false;
};

}  // namespace perdure
