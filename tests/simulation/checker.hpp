#pragma once

#include "tests/simulation/answer_check.hpp"
#include "tests/simulation/call_check.hpp"
#include "tests/simulation/promise_check.hpp"

namespace perdure {

// The evidence of one seed, and those who judge it.
struct Checker {
  Checker(Chronicle& chronicle, Onlooker& onlooker)
      : evidence(chronicle), calls(evidence), answers(evidence, onlooker), promises(evidence, onlooker) {}

  Evidence evidence;
  CallCheck calls;
  AnswerCheck answers;
  PromiseCheck promises;
};

}  // namespace perdure
