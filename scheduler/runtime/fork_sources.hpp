#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/replay/recording.hpp"
#include "scheduler/runtime/run_reader.hpp"

namespace perdure {

// Reads what a fork's sources have recorded: their state once, and a task's steps whenever that starts. It
// waits for the store, so it is for side threads, of which any may use it.
class ForkSources {
 public:
  explicit ForkSources(ForkOrigin fork) : fork_(std::move(fork)) {}

  // Fails if the first source is gone, since to go on would pay for all its answers again. The others may be.
  Result<std::shared_ptr<Recording>> recording_of(RunReader& reader, const std::string& task_id);

 private:
  using Runs = std::vector<std::shared_ptr<const Run>>;

  Result<Runs> runs(RunReader& reader);
  bool may_be_gone(const std::string& run_id, const Error& error) const;

  const ForkOrigin fork_;
  std::mutex mutex_;
  std::optional<Runs> runs_;
};

}  // namespace perdure
