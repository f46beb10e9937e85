#pragma once

// The errors that receivers answer with, and what each one proves. The checker must not share the engine's
// beliefs, so this table is written from the rules, and the engine classifies the same reply by its own.

#include "engine/calls/tool_call.hpp"
#include "tests/simulation/dice.hpp"

namespace perdure {

enum class Protocol : std::uint8_t { kCommand, kHttp, kMcp };

// What the sender of a call can know from the way it ended.
enum class Heard : std::uint8_t {
  kSuccess,
  kProof,      // It did not act.
  kFailure,    // An exit code, which proves nothing.
  kObjection,  // `isError` or 409. It proves nothing either, but a model may correct its arguments.
  kDoubt,
};

struct ErrorReply {
  std::string text;  // "status 303"
  Heard heard = Heard::kDoubt;
  Delivery delivery = Delivery::kUnknown;  // As the real operators would report it.
  Json saw;                                // As a task's process would.

  bool is_tools_own() const { return heard == Heard::kFailure || heard == Heard::kObjection; }
  ToolReply reply() const;
};

ErrorReply draw_error_reply(Dice& dice, Protocol protocol);
// What many receivers say to an idempotency key that they have seen.
ErrorReply conflict_reply();

}  // namespace perdure
