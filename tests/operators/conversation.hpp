#pragma once

#include "engine/calls/model_call.hpp"

namespace perdure {

// The answer as a turn in which every call returned `result`.
inline Turn turn_of(const Answer& answer, const std::string& result = "ok", bool is_error = false) {
  const auto shared = std::make_shared<const ToolResult>(ToolResult{result, is_error});
  return {std::make_shared<const Answer>(answer), {answer.calls.size(), shared}};
}

inline Turn foreign_turn_of(const Answer& answer) {
  Turn turn = turn_of(answer);
  turn.from_another_model = true;
  return turn;
}

inline Turn corrected_turn_of(const Answer& answer) {
  Turn turn = turn_of(answer);
  turn.follow_up = "Again.";
  return turn;
}

inline void add_turn(Transcript& transcript, const Answer& answer, const std::string& result = "ok") {
  transcript.turns.push_back(turn_of(answer, result));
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
