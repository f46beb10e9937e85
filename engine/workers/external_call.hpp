#pragma once

// Turns what a process asks for into a request of the step protocol.

#include <memory>

#include "engine/replay/protocol.hpp"
#include "engine/workers/external_messages.hpp"

namespace perdure {

// All of the intent but its path.
StepBegan intent_of(const Task& task, const ExternalStep& step);

struct ExternalCall {
  StepRequest request;
  std::shared_ptr<const ToolResult> refusal;  // For arguments that nobody should be asked about.
};

// Withdraws an approval at the path that does not cover the call.
ExternalCall plan_external_call(Decision& decision, Task& task, const ExternalStep& step,
                                const StepPath& path);

// Whether a person may put these arguments in place of those that the approval asks about.
Result<void> check_external_edit(const Step& approval, const Json& arguments);

}  // namespace perdure
