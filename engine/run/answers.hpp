#pragma once

// People's answers to interrupts.

#include <optional>
#include <string>

#include "engine/run/decision.hpp"

namespace perdure {

struct ResolveRequest {
  std::uint32_t interrupt = 0;
  bool ran = false;
  std::optional<std::string> output;  // What the call returned, if it ran and that is known.
  std::string note;
  std::string by;
};

Error no_such_interrupt(std::string_view id);

// The task that the interrupt holds. A second answer is refused, naming who gave the first.
Result<Task*> task_to_answer(Run& run, std::uint32_t interrupt, InterruptKind kind);

// Settles an unknown outcome of a task at rest, with its steps loaded. Settling its last one reopens it.
Result<void> resolve(Decision& decision, Task& task, const ResolveRequest& request);

}  // namespace perdure
