#pragma once

#include "tests/simulation/evidence.hpp"

namespace perdure {

// Checks that no effect can happen a second time unless a person has asked for that. An effect is known by
// what it means to its receiver: the task, the tool and the arguments, under whatever idempotency key.
// The call is not yet among the evidence.
void check_repeats(Evidence& evidence, const Sending& call);

}  // namespace perdure
