#pragma once

// The records of a task's steps.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/calls/model_call.hpp"
#include "engine/records/step_began.hpp"

namespace perdure {

// The record of what a task was given. It holds until the task is cleared.
struct InputsRendered {
  unsigned generation = 0;
  MessageContent prompt;         // Of an agent task.
  std::optional<Target> target;  // Of a command, shell or http task.
};

enum class StepOutcome : std::uint8_t {
  kOpen,       // Begun and not finished.
  kSucceeded,  // Replays.
  kErrored,    // An error result that the model is told. Replays as history.
  kFailed,     // No result; it may run again.
  kNotSent,    // It never left, or a person said that it did not run.
  kUnknown,    // It may have acted.
  kWaiting,    // It has done its part. An event finishes it a second time, with its result.
};
constexpr auto names_of(StepOutcome) {
  return names("open", "succeeded", "errored", "failed", "not_sent", "unknown", "waiting");
}

// A failure that a tool reported itself, with no proof that it did not act.
enum class OwnFailure : std::uint8_t {
  kObjected,  // It said what is wrong, so other arguments make another call.
  kErrored,   // It broke off, and nobody knows how far it had got.
};
constexpr auto names_of(OwnFailure) { return names("objected", "errored"); }

// The record of what came of a step. A person's word on an unknown outcome is a second one.
struct StepFinished {
  StepNumber step = kNoStep;
  StepOutcome outcome = StepOutcome::kFailed;
  std::shared_ptr<const Answer> answer;
  std::shared_ptr<const ToolResult> result;
  std::optional<Failure> failure;
  Usage usage;
  std::string destination;                // What an approval with edited arguments covers.
  std::optional<OwnFailure> own_failure;  // If it errored or failed, and may have acted all the same.
};

enum class SupersedeCause : std::uint8_t {
  kDiverged,
  kWithdrawn,
  kCleared,
  kInvalid,
  kBlocked,
  kUnasked,
  kUndone
};
constexpr auto names_of(SupersedeCause) {
  return names("diverged", "withdrawn", "cleared", "invalid", "blocked", "unasked", "undone");
}

// The record that withdraws steps. The first one listed is the cause of the others.
struct StepsSuperseded {
  std::vector<StepNumber> steps;
  SupersedeCause cause = SupersedeCause::kCleared;
  std::vector<std::string> parts;  // Of the request, that differed.
  unsigned attempt = 0;            // The task's latest when this happened.
};

// The record that grants ledger entries a permit to run again, or revokes it.
struct RepeatPermits {
  std::vector<StepNumber> entries;
  bool revoked = false;
};

enum class EffectMark : std::uint8_t {
  kUndoing,  // Its undo has been sent, and may have acted.
  kStands,   // Its undo did not act.
  kKept,     // It is to stay, as its file or a person says.
  kUndone,
  kPartlyUndone,  // It stands, but calls that were made within it have been undone.
  // Its step keeps the error that it reported, and a check or a person has found whether it acted.
  kNotRan,
  kRan,
};
constexpr auto names_of(EffectMark) {
  return names("undoing", "stands", "kept", "undone", "partly_undone", "not_ran", "ran");
}

// The record of what has become of a ledger entry since its step ended.
struct EffectMarked {
  StepNumber entry = kNoStep;
  EffectMark mark = EffectMark::kStands;
  std::shared_ptr<const ToolResult> result;  // Of one that ran.
};

using StepRecord =
    std::variant<InputsRendered, StepBegan, StepFinished, StepsSuperseded, RepeatPermits, EffectMarked>;

// A step, as its records built it.
struct Step {
  StepNumber number = kNoStep;
  StepBegan began;
  StepFinished end{.outcome = StepOutcome::kOpen};
  StepNumber asked_by = kNoStep;  // The answer that holds this call's arguments.
  Timestamp began_at;
  Timestamp finished_at;
  Timestamp first_finished_at;          // Before anyone settled it.
  StepNumber finished_after = kNoStep;  // The last step that had begun by then.
  bool superseded = false;

  bool replays() const {
    return !superseded && began.kind() != StepKind::kCheck &&
           (end.outcome == StepOutcome::kSucceeded || end.outcome == StepOutcome::kErrored);
  }
  // The ledger entry that it belongs to, if it is not a read.
  StepNumber entry() const { return began.continues() != kNoStep ? began.continues() : number; }
};

}  // namespace perdure
