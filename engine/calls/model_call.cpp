#include "engine/calls/model_call.hpp"

namespace perdure {

// Some providers sign the prompt with their reasoning, so a change of these words would fail paused runs.
std::string system_prompt(const Transcript& transcript) {
  std::string prompt = transcript.instructions;
  if (transcript.output_schema == nullptr) return prompt;
  if (!prompt.empty()) prompt += "\n\n";
  return prompt +
         "Your final answer must be one JSON value, with no other text, that fits this JSON Schema:\n" +
         to_json(*transcript.output_schema);
}

}  // namespace perdure
