#pragma once

// What differs between the kinds of interrupt. Each kind's rules are in a file of their own, and answers.cpp
// has what all share.

#include <memory>
#include <string>

#include "engine/commands/answers.hpp"

namespace perdure {

struct InterruptRules {
  // Refuses an answer that is meant for another kind, and says how to answer this one.
  Result<void> (*check_resolution)(const std::string& id, Resolution resolution);
  // How the answer ends the step that was asked about. It may tidy the answer before that is recorded.
  Result<StepFinished> (*end_of_step)(const Run& run, const Task& task, const InterruptRaised& request,
                                      InterruptAnswer& answer);
  void (*on_closed)(Decision& decision, Task& task, const Interrupt& interrupt);
  // Its deadline has passed, and it is still open.
  void (*on_expired)(Decision& decision, Task& task, const Interrupt& interrupt);
};

extern const InterruptRules kApprovalRules;
extern const InterruptRules kGuardrailRules;
extern const InterruptRules kQuestionRules;
extern const InterruptRules kUnknownOutcomeRules;
const InterruptRules& rules_of(InterruptKind kind);

// For the rules' own use.
std::shared_ptr<const ToolResult> answer_result(std::string content, bool is_error = false);
void go_on_after_answer(Decision& decision, Task& task);
// Also for a task that has failed already, for want of this answer.
void fail_task(Decision& decision, Task& task, const Failure& failure);

}  // namespace perdure
