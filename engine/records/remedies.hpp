#pragma once

// The records of checks and of a run's undoing. engine/replay/checks.hpp and undoing.hpp have the rules.

#include <string>

#include "engine/records/interrupt.hpp"
#include "engine/records/states.hpp"

namespace perdure {

// The task is to find out whether a call ran. That is one of its own, unless it is the undo task.
struct CheckBegan {
  TaskNumber task = 0;
  InterruptRaised question;         // What a person is asked if the check cannot tell. It names the step.
  std::optional<Duration> timeout;  // For their answer.
};

struct CheckEnded {
  TaskNumber task = 0;
  StepNumber step = kNoStep;
};

enum class UndoCause : std::uint8_t { kRequest, kFailure };
constexpr auto names_of(UndoCause) { return names("request", "failure"); }

// The run is to be undone once its tasks have ended. None of them goes on until a person reopens the run.
struct UndoRequested {
  UndoCause cause = UndoCause::kRequest;
  TaskNumber task = kWholeRun;
};

// Gives the run its undo task, or reopens that.
struct UndoBegan {
  RunState ending = RunState::kFailed;  // Of the other tasks.
  std::optional<Failure> output_failure;
};

// What an EffectMarked says, for those who do not read the task's steps.
struct UndoNoted {
  StepNumber entry = kNoStep;
  std::string tool;
  EffectMark mark = EffectMark::kStands;
};

// The task has used the result of a call that is now undone, so it must run again before any below it does.
struct TaskVoided {
  bool has_stale_inputs = false;  // It read a task that was undone, and a person has since marked that one.
};

}  // namespace perdure
