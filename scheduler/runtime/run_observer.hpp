#pragma once

#include <functional>
#include <span>

#include "engine/state/run.hpp"

namespace perdure {

// Hears what the runtime has done.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  // Sees records as they are decided, with the sequence number of the first. What it writes is committed with
  // them. What it returns, if anything, runs once they are on disk.
  virtual std::function<void()> on_decided(const Run& /*run*/, std::span<const Record> /*records*/,
                                           std::uint64_t /*sequence*/) {
    return {};
  }
  // This process no longer carries the run on: it ended or waits, or the runtime is draining.
  virtual void on_released(const Run& /*run*/) {}
};

}  // namespace perdure
