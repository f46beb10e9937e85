#pragma once

// The scripts of `perdure step --check` and `--undo`. The engine runs a command that reads and prints JSON,
// so what is recorded is `perdure remedy`, which stands between it and the script.

#include "scheduler/cli/options.hpp"

namespace perdure {

Result<void> check_remedy_options(const Arguments& arguments);
// The members of a step's intent.
JsonObject remedies_of_step(const Arguments& arguments);

}  // namespace perdure
