#pragma once

// run() and resume(), on any host.

#include "scheduler/library/embedded_host.hpp"
#include "scheduler/library/run_result.hpp"

namespace perdure {

// A run that has ended or paused.
struct RestingRun {
  RunHistory history;
  v1::RunResult result;
};

Result<RestingRun> start_agent(EmbeddedHost& host, const v1::Agent& agent, const Items& input,
                               std::string run_id);
Result<RestingRun> resume_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id,
                                const std::optional<v1::Decision>& decision);
Result<RestingRun> retry_agent(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id);

}  // namespace perdure
