#pragma once

// How sleeps and waits for signals end, and what all waits share when they do. engine/replay/waits.hpp says
// how they begin. The waiting task's steps must be loaded.

#include <string>

#include "engine/state/decision.hpp"

namespace perdure {

struct ReceivedSignal {
  Json payload;
  std::string id;
};

// The wait of that number if it is open and for a signal, or null.
const EventWait* open_signal_wait(const Run& run, std::uint32_t number);
void deliver_signal(Decision& decision, const EventWait& wait, const ReceivedSignal& signal);
// Its queue has no signal for it. It goes on waiting, unless its time is up.
void note_no_signal(Decision& decision, const EventWait& wait);

// Its deadline has passed. A sleep ends, and any other wait is from now on WaitPhase::kEnding.
void expire_wait(Decision& decision, const EventWait& wait);

// The rest are for the rules of the other kinds.
StepFinished end_with_value(StepNumber step, const Json& value);
// An error that replays if the waiter is to be told, and otherwise a failure. `error` is what a model reads.
StepFinished end_without_value(const Run& run, const Step& step, std::string_view error, Failure failure);
// Lets the task go on, fails it or skips it, now that the step has been finished.
void go_on_after_wait(Decision& decision, Task& task, const Step& step);

}  // namespace perdure
