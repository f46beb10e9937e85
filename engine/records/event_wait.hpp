#pragma once

// The records of a step's wait for a time, a signal or a child run. A question is an interrupt instead.

#include <cstdint>
#include <optional>
#include <string>

#include "engine/records/step.hpp"

namespace perdure {

// Its number is its place among the run's, from 1.
struct WaitBegan {
  StepNumber step = kNoStep;
  WaitTarget target;
  std::optional<Timestamp> deadline;  // The end of a sleep, or a timeout.
  std::optional<Timestamp> since;     // Of a callback: earlier signals are not for it.
  std::string child;                  // The id of its child run.
  bool is_in_doubt = false;           // Of a callback: a person is being asked whether its request was made.
  std::vector<std::string> forks;     // In a fork: the sources of its child run.
};

enum class WaitPhase : std::uint8_t {
  // It will move by itself: a sleep, a child at work, or a signal's queue that has not been looked at yet.
  kInProgress,
  kIdle,     // It needs a signal from outside, or its child needs a signal or a person.
  kStopped,  // Its child has failed for want of a person's answer, and goes on when it gets one.
  // Its time is up, or its run is stopping. It ends when its child has stopped, or when its queue is found to
  // have no signal that came in time.
  kEnding,
};
constexpr auto names_of(WaitPhase) { return names("in_progress", "idle", "stopped", "ending"); }

struct WaitChanged {
  std::uint32_t wait = 0;
  WaitPhase phase = WaitPhase::kInProgress;
  std::string reason;  // What its child waits for.
};

enum class WaitEnd : std::uint8_t { kArrived, kTimedOut, kWithdrawn };
constexpr auto names_of(WaitEnd) { return names("arrived", "timed_out", "withdrawn"); }

// A wait has one of these, so it cannot both take a signal and time out.
struct WaitEnded {
  std::uint32_t wait = 0;
  WaitEnd cause = WaitEnd::kWithdrawn;
  std::string signal_id;  // If its sender gave one.
};

// All that a child run and its own children have used so far.
struct ChildUsage {
  std::string child;
  Usage usage;
};

// A run above a child run, as far as that limits the child.
struct Ancestor {
  std::string dag;
  std::string params;           // A digest.
  std::string concurrency_key;  // The one that it holds, if any.
};

// The record of a child run that one of its parent's waits is now for it.
struct ParentJoined {
  std::uint32_t wait = 0;
  // How often the parent's task had been cleared then, and how often retried or cleared by a person.
  unsigned generation = 0;
  unsigned renewals = 0;
  // After an outage the child may wake before it has been told to stop, so it keeps its ancestors' time
  // itself: the first timeout of their waits, and that of their DAGs, which stands still while the child is
  // idle.
  std::optional<Timestamp> wait_deadline;
  std::optional<Timestamp> run_deadline;
  bool undoes = false;  // The parent waits for the child to be undone.
  bool operator==(const ParentJoined&) const = default;
};

// The parent has given that wait up.
struct ParentLeft {
  std::uint32_t wait = 0;
  bool has_time_for_checks = false;  // As the parent has, unless a person has cancelled it.
};

struct ParentLink {
  std::string run_id;
  std::string task_id;
  std::vector<Ancestor> ancestors;  // The parent last.
  ParentJoined joined;
};

}  // namespace perdure
