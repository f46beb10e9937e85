#pragma once

#include <optional>
#include <string>

#include "engine/records/step.hpp"

namespace perdure {

enum class InterruptKind : std::uint8_t { kApproval, kGuardrail, kOutcomeUnknown, kQuestion };
constexpr auto names_of(InterruptKind) {
  return names("approval", "guardrail", "outcome_unknown", "question");
}
// Whether it is answered by approving or rejecting.
constexpr bool asks_for_approval(InterruptKind kind) {
  return kind == InterruptKind::kApproval || kind == InterruptKind::kGuardrail;
}

enum class Resolution : std::uint8_t { kWithdrawn, kRan, kNotRan, kApproved, kRejected, kExpired, kAnswered };
constexpr auto names_of(Resolution) {
  return names("withdrawn", "ran", "not_ran", "approved", "rejected", "expired", "answered");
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
  std::string reason;  // Or the question.
  std::optional<EarlierCall> earlier_call;
  std::optional<Timestamp> expires_at;
  std::optional<GuardStage> stage;
  std::string server;                  // Of an MCP tool.
  std::optional<Json> schema;          // That the answer to a question must fit.
  std::vector<std::string> approvers;  // The tool's own, in place of its task's.
  unsigned approvals = 0;              // How many of them must approve, if that is more than one.
};

// One of several approvals that a call needs, other than the last, which closes the interrupt.
struct ApprovalGiven {
  std::uint32_t interrupt = 0;
  std::string note;
  std::string by;
  std::optional<Json> arguments;  // An edit, which voids the approvals before this one.
};

struct InterruptClosed {
  std::uint32_t interrupt = 0;
  Resolution resolution = Resolution::kWithdrawn;
  std::string note;
  std::string by;  // The name that the caller gave; the record's actor is who they really were.
  std::optional<Json> arguments;  // Those that an approval put in place of the model's.
  std::optional<Json> value;      // The answer to a question.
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
