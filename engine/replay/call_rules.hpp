#pragma once

// What the file says of a call that has been made. The file may have been edited since, and a `check` or an
// `undo` is often added or mended only when it is needed. But one that was written for another receiver would
// do harm. So they come from the run's latest definition in which the tool has the call's command or URL.

#include "engine/state/run.hpp"

namespace perdure {

// The tool of a built-in agent's step, or of the undo of one. Null if the DAG has none of that name.
const ToolDef* tool_of(const Dag& dag, const StepBegan& step);

// Whether a task's process or a program made the call, and gives its check and undo as code.
bool is_own_code(const Run& run, const Step& call);

struct CallRules {
  Remedies remedies;
  const Definition* definition = nullptr;  // That has them.
  std::string folder;                      // Where their commands run, if not in the DAG's folder.
  // For how long after it was cut off the call can still land. What has no timeout of its own counts as a
  // tool with the default one.
  Duration timeout{};
};

// For a tool's step. Those of an undo come from the call that it undoes, whose task's steps must be loaded.
CallRules rules_of_call(const Run& run, const Task& task, const Step& call);

// A step of the undo task has the path TASK.STEP.N, where the first two name the call that it is about.
StepPath undo_path(const Task& task, StepNumber call, std::uint32_t position);
TaskNumber undone_task(const StepBegan& step);
bool is_about_a_call(const StepBegan& step);  // And not about a task that a person has marked.
const Step& undone_call(const Run& run, const StepBegan& step);

}  // namespace perdure
