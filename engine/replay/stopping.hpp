#pragma once

// How an attempt ends: nothing new starts, its calls are answered, and then one rule picks the outcome.

#include "engine/state/decision.hpp"

namespace perdure {

// Starts nothing more, and ends the running calls after the grace period or at once.
void stop_attempt(Decision& decision, Task& task, AttemptStop cause, bool at_once = false);

// As stop_attempt(), but a task that waits for people is in no hurry, and lets its calls take their time.
void stop_for_interrupt(Decision& decision, Task& task);

// Whether an open interrupt ends the attempt, where others only pause it.
bool is_stopped_by_interrupt(const Task& task);

// Stops the attempt for this failure. Of several, the first one that cannot be retried counts.
void fail_attempt(Decision& decision, Task& task, Failure failure);
// The same, but running calls take their time: a stop of our own choosing should leave no outcome unknown.
void fail_after_calls(Task& task, Failure failure);

// What the running attempt will fail with as things stand, unless it will only pause.
std::optional<Failure> failure_in_sight(const Run& run, const Task& task);

// Takes the task's requests for approval out of the inbox. Their steps stay.
void close_approvals(Decision& decision, Task& task);

// Records how the attempt ended, if no call of it is still under way.
void conclude_if_idle(Decision& decision, Task& task);

// Fails the task, or schedules its retry or its next poll; in a run that is stopping, cancels it once its
// child runs have stopped. Open interrupts take the place of the failure, or under `on_interrupt: wait` an
// unknown outcome blocks the task. One that has checks to finish stays for them, and finds its failure again.
void record_failure(Decision& decision, Task& task, std::optional<Failure> failure);

std::string stop_reason(StopCause cause);
std::string timeout_message(const Task& task);

// How much of its timeout the attempt has used. The wall clock counts only for one that a dead engine left.
Duration time_used(const Task& task, Timestamp now, SteadyTime steady_now);

}  // namespace perdure
