#pragma once

#include <optional>
#include <string>

#include "engine/records/step.hpp"

namespace perdure {

enum class InterruptKind : std::uint8_t { kApproval, kGuardrail, kOutcomeUnknown };
constexpr auto names_of(InterruptKind) { return names("approval", "guardrail", "outcome_unknown"); }
// Whether it is answered by approving or rejecting.
constexpr bool asks_for_approval(InterruptKind kind) {
  return kind == InterruptKind::kApproval || kind == InterruptKind::kGuardrail;
}

enum class Resolution : std::uint8_t { kWithdrawn, kRan, kNotRan, kApproved, kRejected, kExpired };
constexpr auto names_of(Resolution) {
  return names("withdrawn", "ran", "not_ran", "approved", "rejected", "expired");
}

// A left-over call that a new one resembles, or one with the same key.
struct EarlierCall {
  StepNumber step = kNoStep;
  std::string tool;
  Json arguments;
  std::optional<std::string> result;  // Abbreviated. Absent if its outcome is unknown.
  std::string run_id;                 // Both are empty for a left-over call.
  std::string task_id;
};

// The record of a question for a person. Its number is its place among the run's, from 1.
struct InterruptRaised {
  InterruptKind kind = InterruptKind::kApproval;
  StepNumber step = kNoStep;
  std::string agent;
  std::string tool;  // Or the guardrail.
  Json arguments;
  std::string reason;
  std::optional<EarlierCall> earlier_call;
  std::optional<Timestamp> expires_at;
  std::optional<GuardStage> stage;
  std::string server;  // Of an MCP tool.
};

struct InterruptClosed {
  std::uint32_t interrupt = 0;
  Resolution resolution = Resolution::kWithdrawn;
  std::string note;
  std::string by;  // The name that the caller gave; the record's actor is who they really were.
  std::optional<Json> arguments;  // Those that an approval put in place of the model's.
};

// Its time has run out. That is dealt with once, though an unknown outcome stays open.
struct InterruptExpired {
  std::uint32_t interrupt = 0;
};

// "RUN-iN", so that an id alone finds its run.
std::string interrupt_id(std::string_view run_id, std::uint32_t number);
std::optional<std::pair<std::string, std::uint32_t>> parse_interrupt_id(std::string_view id);

// "issue_refund (support)".
std::string call_label(std::string_view tool, std::string_view agent);
// The same, or "guardrail no_cards (support)".
std::string request_label(const InterruptRaised& request);

}  // namespace perdure
