#pragma once

// A sleep, a signal, a question or a child run can take weeks, so no attempt stays for one. Its step is a
// tool's like any other, which gives it approvals, an order in its answer and an entry in the ledger. But in
// place of a call it is finished as `waiting`, and the attempt pauses once it has nothing else to do. The
// event finishes the step a second time, and the task replays to it.
//
//   The step       Begun again after its wait was given up       Once it has its result, after a clear
//   sleep          sleeps until the same time                    sleeps again
//   question       asks again                                    asks again
//   signal         waits again                                   a wait for its name and key takes it
//   callback       waits again, and sends nothing                an equal call takes its result
//   child run      finds the same child                          an equal call finds the same child
//
// The first three act on nothing, so they never need approval because of an earlier call. A callback's
// request and a child run are effects. If a callback's request has an unknown outcome, a person is asked as
// usual, but its signal settles that too.
//
// A task's waits are given up when it ends or is reopened, and a step's when it is superseded. Two kinds
// outlast a failure, since the task goes on when they end: a callback in doubt, and a child that has stopped
// for a person. A child whose wait is given up is cancelled, and its parent does not end until it has heard
// that the child has: the withdrawn wait then gets the phase kStopped.

#include "engine/state/decision.hpp"

namespace perdure {

// It follows from the ledger entry's first step, so every step that continues the entry finds the same run.
std::string child_id_of(const Run& run, const Task& task, const Step& first);

// The step's open wait, or null. A question has none.
const EventWait* event_wait_of(const Run& run, const Task& task, StepNumber step);
// Whether the step's wait or question is open.
bool is_waiting(const Run& run, const Task& task, const Step& step);

// Whether a step that has just begun has nothing to send.
bool begins_with_wait(const StepLog& log, const Step& step);
// For such a step, or for a callback whose request has succeeded.
void begin_wait(Decision& decision, Task& task, const Step& step);
// For a task whose attempt has ended with unknown outcomes.
void await_callbacks_in_doubt(Decision& decision, Task& task);

// The task's steps need not be loaded for these three, which also withdraw its questions.
void withdraw_waits(Decision& decision, Task& task);
void withdraw_waits_for_failure(Decision& decision, Task& task);
// Returns whether the task must stay until its child runs have stopped.
bool withdraw_waits_for_stop(Decision& decision, Task& task);

bool is_child_still_to_stop(const EventWait& wait);
bool has_child_still_to_stop(const Run& run);

// A program that has failed on a timeout or a failed child would fail on it again at every replay. So for a
// person who retries it, such a wait is made again if it was the program's last step.
void withdraw_last_failed_wait(Decision& decision, Task& task);

}  // namespace perdure
