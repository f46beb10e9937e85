#pragma once

// A task that waits has no call under way for it, and its run may be in no process's memory. So all that the
// engine knows of a wait comes from the records: apply() begins and ends each one.

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>

#include "engine/base/time.hpp"
#include "engine/records/event_wait.hpp"
#include "engine/records/interrupt.hpp"
#include "engine/records/remedies.hpp"
#include "engine/records/stream.hpp"

namespace perdure {

// Its place among its run's waits, from 1.
enum class WaitId : std::uint32_t {};

enum class WaitKind : std::uint8_t {
  kApproval,
  kGuardrail,
  kOutcomeUnknown,
  kQuestion,
  kTime,  // Until a retry or the next poll.
  kSleep,
  kSignal,
  kChild,
  kCheck,    // For a check to tell whether a call ran.
  kSession,  // For the task's turn in one.
};

constexpr WaitKind wait_kind_of(InterruptKind kind) {
  switch (kind) {
    case InterruptKind::kApproval: return WaitKind::kApproval;
    case InterruptKind::kGuardrail: return WaitKind::kGuardrail;
    case InterruptKind::kQuestion: return WaitKind::kQuestion;
    case InterruptKind::kOutcomeUnknown: break;
  }
  return WaitKind::kOutcomeUnknown;
}

struct Wait {
  WaitId id{};
  WaitKind kind = WaitKind::kTime;
  std::optional<Timestamp> deadline;       // Until it has been dealt with.
  std::optional<std::uint32_t> interrupt;  // The one that asks a person to end the wait.
  std::optional<std::uint32_t> event;      // Or the number of its EventWait.
  std::shared_ptr<const CheckBegan> check;
};

// A step's wait for a time, a signal or a child run. Its run keeps it when it has ended, as it does an
// interrupt.
struct EventWait {
  std::uint32_t number = 0;
  TaskNumber task = 0;
  WaitId wait{};
  WaitBegan began;
  Timestamp began_at;
  WaitPhase phase = WaitPhase::kInProgress;
  std::string reason;
  std::optional<WaitEnd> end;

  bool is_in_progress() const {
    return !end && (phase == WaitPhase::kInProgress || phase == WaitPhase::kEnding);
  }
};

// What a run knows of one of its child runs.
struct ChildLink {
  TaskNumber task = 0;     // That started it.
  std::uint32_t wait = 0;  // The latest that is for it.
  Usage usage;
};

// Orders a run's waits by their deadlines.
struct Deadline {
  Timestamp at;
  WaitId wait{};
  TaskNumber task = 0;
  auto operator<=>(const Deadline&) const = default;
};

}  // namespace perdure
