#pragma once

#include "tests/simulation/checker.hpp"
#include "tests/simulation/climate.hpp"
#include "tests/simulation/simulation.hpp"

namespace perdure {

// What outlives the engine's crashes in one seed.
struct Stage {
  Stage(std::uint64_t chosen_seed, Sabotage chosen_sabotage, Chronicle& account)
      : seed(chosen_seed), sabotage(chosen_sabotage), chronicle(account) {}

  const std::uint64_t seed;
  const Sabotage sabotage;
  Chronicle& chronicle;
  bool has_external_steps = is_external_seed(seed);
  unsigned daemons = 75;  // The percentage of processes that start as one.
  Dice dice{seed};
  Climate climate = Climate::drawn(dice);
  Onlooker onlooker{chronicle};
  Checker checker{chronicle, onlooker};
  Evidence& evidence = checker.evidence;
};

}  // namespace perdure
