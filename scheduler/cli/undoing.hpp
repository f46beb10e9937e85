#pragma once

#include "scheduler/cli/actions.hpp"

namespace perdure {

// For `undo` and `cancel --undo`, which post `body` to that route of the run. The exit code is the undo's.
Result<ExitCode> undo_run(Session& session, const Arguments& arguments, const std::string& route,
                          JsonObject body);

}  // namespace perdure
