#pragma once

// The words of a compaction: what a model is asked for a summary with, and what then stands for the turns.

#include <string>

#include "engine/workers/conversation.hpp"

namespace perdure {

// With each text, argument and result cut at `bytes`.
std::string turn_as_text(const Turn& turn, std::size_t number, std::size_t bytes);

// Makes the request for the summary that the compaction needs. The turns go as text and no tool is offered,
// so that any model can be asked, and none goes on with the work.
void ask_for_summary(Transcript& request, const Compacted& whole, const Compaction& compaction,
                     unsigned halvings);

// The prompt, and after it what stands for the summarized turns.
MessageContent prompt_with_summary(const Compacted& whole);

}  // namespace perdure
