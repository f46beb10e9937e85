#pragma once

#include "tests/simulation/stage.hpp"

namespace perdure {

// What the request determines of the answer to come.
Utterance read_request(const Transcript& request);

// Completes the utterance, and enters it in the evidence. The model has a habit for each turn of each agent,
// which gives equal calls in other attempts and runs, and whims, which give different ones. It also repeats
// calls, within an answer, from turn to turn and from agent to agent.
Answer improvise_answer(Stage& stage, Utterance utterance, const Transcript& request);

}  // namespace perdure
