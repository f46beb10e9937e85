#pragma once

// `perdure step` with --sleep, --wait-for, --ask or --dag in place of a command.

#include "scheduler/cli/command.hpp"
#include "scheduler/cli/console.hpp"

namespace perdure {

// Refuses a step that is not exactly one thing, or has an option of another kind of step.
Result<void> check_step_options(const Arguments& arguments);
Result<ExitCode> do_step_wait(const Console& console, const Arguments& arguments);

}  // namespace perdure
