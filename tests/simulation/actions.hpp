#pragma once

#include <span>

#include "tests/simulation/people.hpp"

namespace perdure {

// Something that people do. It is given the status of some run as they last saw it, which may be out of
// date, and returns false if that offers nothing to do it to.
struct PeoplesAction {
  std::string_view name;
  unsigned weight = 0;
  bool (*take)(People& people, const Json& status) = nullptr;
};

std::span<const PeoplesAction> peoples_actions();

// Approves it as it is, or says truthfully whether the call ran.
void let_go_on(People& people, const Json& interrupt);

}  // namespace perdure
