#pragma once

// run(), resume(), retry() and undo(), on any host.

#include "scheduler/library/embedded_host.hpp"
#include "scheduler/library/run_result.hpp"

namespace perdure {

// A run that has ended or paused.
struct SettledRun {
  RunHistory history;
  v1::RunResult result;
};

Result<SettledRun> start_agent(EmbeddedHost& host, const v1::Agent& agent, const Items& input,
                               std::string run_id);
Result<SettledRun> resume_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id,
                                const std::optional<v1::Decision>& decision);
Result<SettledRun> retry_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id);
Result<SettledRun> undo_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id);

}  // namespace perdure
