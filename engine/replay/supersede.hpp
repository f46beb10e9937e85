#pragma once

// The journal only grows, so a step that must not replay any more is *superseded* by a later record. Its path
// is then free, and its call, if that acted, is left over in the ledger (matching.hpp).
//
// Only engine/replay includes this. Other code says what has happened, through withdrawals.hpp.

#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

// Also closes the steps' requests for approval, questions and waits. `parts` are those of a request that
// differed.
void supersede(Decision& decision, Task& task, std::vector<StepNumber> steps, SupersedeCause cause,
               std::vector<std::string> parts = {});

// The step, and then the current steps that can only have begun because of it: the calls of an answer, the
// steps within an inner agent, and all later turns. The other calls of its own answer are not among them.
std::vector<StepNumber> with_dependents(const StepLog& log, const Step& cause);

// The names of the parts in which a request differs from the recorded step. With none, the step stands for
// it.
std::vector<std::string> differing_parts(const Step& step, const StepBegan& asked);

}  // namespace perdure
