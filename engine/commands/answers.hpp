#pragma once

// People's answers to interrupts, and what happens when none comes.

#include <optional>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

struct InterruptAnswer {
  InterruptClosed closing;  // Approved, perhaps with arguments; rejected; ran; not_ran; or answered.
  std::optional<std::string> output;  // What the call returned, if it ran and that is known.
  // The entries of `approvers` that stand for the actor. The first says whether that is a user or a token.
  std::vector<std::string> approver_names;
};

// Empty if anyone with the role may answer.
const std::vector<std::string>& approvers_of(const Run& run, const Interrupt& interrupt);

Error no_such_interrupt(std::string_view id);

// The task that the interrupt belongs to.
Result<Task*> task_to_answer(Run& run, std::uint32_t interrupt);

// Records the answer of the decision's actor, and lets the task go on. Its steps must be loaded. A refusal
// records nothing; that of a second answer names who gave the first.
Result<void> answer_interrupt(Decision& decision, Task& task, InterruptAnswer answer);

// Rejects its call or fails its task, as the task says. The task's steps must be loaded.
void expire_interrupt(Decision& decision, const Interrupt& interrupt);

}  // namespace perdure
