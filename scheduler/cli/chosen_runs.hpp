#pragma once

#include <string>
#include <vector>

#include "scheduler/cli/session.hpp"

namespace perdure {

// The runs that `replay` or `fork` is to take: those named, or oldest first those that the filters match.
// Filters pass over forks, purged runs and the library's. `dag` is that of --file, or empty.
Result<std::vector<std::string>> chosen_runs(Session& session, const Arguments& arguments,
                                             std::string_view command, const std::string& dag);

// The DAG of --file, whose warnings are shown. Null without that option.
Result<std::shared_ptr<const Dag>> file_to_try(const Session& session, const Arguments& arguments);

}  // namespace perdure
