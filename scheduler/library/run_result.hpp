#pragma once

// What a program is told of its run, and what it answers.

#include "engine/commands/answers.hpp"
#include "perdure/run.hpp"
#include "scheduler/library/run_history.hpp"

namespace perdure {

// Refused unless the run has ended or paused.
Result<v1::RunResult> result_of_run(const RunHistory& history);

std::vector<v1::Pending> pending_of(const Run& run);
// "r1-i1 for issue_refund (support)", of each open question.
std::string open_questions_of(const Run& run);

// Finds the question that the decision is for. Whether it fits that question is for answer_interrupt() to
// say.
Result<InterruptAnswer> answer_for(const Run& run, const v1::Decision& decision);

}  // namespace perdure
