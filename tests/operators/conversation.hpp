#pragma once

#include "engine/calls/model_call.hpp"

namespace perdure {

// Adds the answer as a turn in which every call returned `result`.
inline void add_turn(Transcript& transcript, const Answer& answer, const std::string& result = "ok") {
  const auto shared = std::make_shared<const ToolResult>(ToolResult{result});
  transcript.turns.push_back({std::make_shared<const Answer>(answer), {answer.calls.size(), shared}});
}

// "answer", or such as "transient ModelRateLimitError".
inline std::string kind_of_reply(const ModelReply& reply) {
  const auto* failure = std::get_if<Failure>(&reply.outcome);
  return failure == nullptr ? "answer" : std::string(name_of(failure->cause)) + " " + failure->type;
}

// The answer's text, or the failure's message.
inline std::string words_of_reply(const ModelReply& reply) {
  const auto* failure = std::get_if<Failure>(&reply.outcome);
  return failure == nullptr ? std::get<Answer>(reply.outcome).text : failure->message;
}

}  // namespace perdure
