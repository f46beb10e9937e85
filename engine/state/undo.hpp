#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "engine/records/records.hpp"

namespace perdure {

// The definition of the task that undoes a run. No file can give a task its id.
const TaskDef& undo_task_def();

// A ledger entry of one of a run's tasks.
using EffectAddress = std::pair<TaskNumber, StepNumber>;

// What a run knows of its undoing, from the first request until a person reopens it.
struct RunUndo {
  UndoRequested request;  // The latest.
  std::string requested_by;
  bool has_begun = false;
  unsigned first_attempt = 0;  // Of the undo task, for this request.
  // How the run stood before.
  std::optional<RunState> ending;
  std::optional<StopCause> stop;
  std::optional<Failure> output_failure;
  std::optional<RunState> told_ending;  // The last that it has recorded.
  std::map<EffectAddress, UndoNoted> effects;
  // Their undos were sent, and what came of that is not noted yet. A later request can make it more than one.
  std::set<EffectAddress> under_way;

  std::size_t count(EffectMark mark) const;
};

}  // namespace perdure
