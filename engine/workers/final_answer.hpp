#pragma once

// An answer without calls ends a conversation, but it may be no answer at all: empty, only reasoning, or a
// tool call that the server left in the text. It is judged once, when it arrives, and the verdict is recorded
// with it. So these rules can change, and a recorded answer still replays as it did.

#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"

namespace perdure {

inline constexpr unsigned kFinalAnswerCorrections = 2;  // For an agent without an `output_schema`.

// Sets the answer's `output` and `flaw`. The transcript is the one that it answers.
void judge_answer(Answer& answer, const Transcript& asked);

// What the model is told. Fingerprints hold these words, so they never change.
std::string correction_for(AnswerFlaw flaw);
// Completes "the final answer ...".
std::string_view describe(AnswerFlaw flaw);

}  // namespace perdure
