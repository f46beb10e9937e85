#pragma once

#include <cstdint>

#include "engine/dag/definition.hpp"
#include "engine/records/states.hpp"

namespace perdure {

// A task's direct upstream tasks, by how they stand.
struct UpstreamTally {
  std::int32_t unfinished = 0;
  std::int32_t succeeded = 0;  // Or failed with allow_failure.
  std::int32_t failed = 0;     // Ran and failed.
  std::int32_t blocked = 0;    // upstream_failed or cancelled.
  std::int32_t skipped = 0;

  std::int32_t& slot(TaskState state, bool allow_failure);
};

enum class RuleVerdict : std::uint8_t { kUndecided, kRun, kSkip, kUpstreamFailed };

// Decides only once every way that the unfinished tasks could end gives the same verdict.
RuleVerdict judge_rule(TriggerRule rule, const UpstreamTally& tally);

}  // namespace perdure
