#pragma once

#include "tests/simulation/waits/outside.hpp"

namespace perdure {

// When all has ended: compares what the tasks' journals and the list of signals show with what the world did.
void check_journals(const WaitingDags& dags, const Outside& outside, Onlooker& onlooker);

// In a calm: no signal stays listed while a wait that could take it stays open.
void check_no_signal_lingers(const Outside& outside, Onlooker& onlooker, Timestamp calm_since);

}  // namespace perdure
