#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "engine/base/time.hpp"

namespace perdure {

// SplitMix64. The standard's distributions differ between libraries, and a seed must mean one thing.
// Roll once in an expression, or inside braces: compilers order operands and arguments differently.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t roll() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  unsigned below(std::size_t count) { return static_cast<unsigned>(roll() % count); }
  unsigned between(unsigned least, unsigned most) { return least + below(most - least + 1); }
  bool percent(unsigned chance) { return below(100) < chance; }
  Duration up_to(Duration most) { return Duration(roll() % static_cast<std::uint64_t>(most.count() + 1)); }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class Range>
  auto& among(Range& choices) {
    return *std::next(choices.begin(), below(choices.size()));
  }

 private:
  std::uint64_t state_;
};

}  // namespace perdure
