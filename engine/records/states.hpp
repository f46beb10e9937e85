#pragma once

#include <cstdint>

#include "engine/base/names.hpp"

namespace perdure {

// The numbers of run states are stored.
enum class RunState : std::uint8_t { kQueued, kRunning, kWaiting, kSuccess, kFailed, kCancelled };
constexpr auto names_of(RunState) {
  return names("queued", "running", "waiting", "success", "failed", "cancelled");
}
constexpr bool has_ended(RunState state) { return state >= RunState::kSuccess; }

enum class TaskState : std::uint8_t {
  kPending,
  kQueued,
  kRunning,
  kWaiting,
  kUpForRetry,
  kSuccess,
  kFailed,
  kCancelled,
  kSkipped,
  kUpstreamFailed,
};
constexpr auto names_of(TaskState) {
  return names("pending", "queued", "running", "waiting", "up_for_retry", "success", "failed", "cancelled",
               "skipped", "upstream_failed");
}
constexpr bool has_ended(TaskState state) { return state >= TaskState::kSuccess; }

}  // namespace perdure
