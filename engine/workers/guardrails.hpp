#pragma once

// An agent's guardrails. Each verdict is a step, whose result is absent if the text passed.

#include <cstdint>
#include <string>

#include "engine/replay/protocol.hpp"

namespace perdure {

// What a guardrail says of a text that it does not pass.
struct GuardVerdict {
  GuardAction action = GuardAction::kBlock;
  std::string reason;
};
// As a step's result holds it, and as a program's guardrail replies. That replies "" to pass.
std::string verdict_text(const GuardVerdict& verdict);

struct GuardedText {
  const AgentDef& agent;
  GuardStage stage = GuardStage::kInput;
  StepPath turn;            // Where the steps go,
  std::uint32_t calls = 0;  // after this many calls.
  std::string_view input;
  std::string_view text;  // What `match` searches.
  const Json* output = nullptr;
};

enum class Guarded : std::uint8_t {
  kPassed,
  kJudging,  // A program's guardrail has been called. Give its reply to finish_guardrail(), and check again.
  kPending,  // A person is asked, or the attempt is stopping. Check again when the worker is woken.
  kBlocked,  // The attempt has failed.
};

// Takes the text through the agent's guardrails of that stage, in order. Nobody is asked about a text that
// one of them blocks.
Guarded check_guardrails(Decision& decision, Task& task, const GuardedText& subject, StepNumber& judging);

// Returns whether the reply was a verdict, and not a call that the attempt's stop cut off.
bool finish_guardrail(Decision& decision, Task& task, StepNumber step, const ToolReply& reply);

Failure guardrail_rejected(const Run& run, const Task& task, StepNumber approval);

}  // namespace perdure
