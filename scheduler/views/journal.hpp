#pragma once

#include "engine/state/run.hpp"

namespace perdure {

// What `journal` prints. The task's steps must be loaded.
JsonObject journal_view(const Run& run, const Task& task);

// "model (support)", "issue_refund (support)" or "approval of issue_refund (support)".
std::string step_label(const Step& step);
// Such as "step 1 diverged: the prompt changed; superseded steps 1-4".
std::string describe(const StepsSuperseded& supersession);
JsonObject effect_view(const StepLog& steps, const LedgerEntry& entry);

// "1-4, 7" for numbers in rising order.
std::string format_ranges(const std::vector<StepNumber>& numbers);

}  // namespace perdure
