#pragma once

#include <functional>
#include <span>
#include <string>

#include "engine/state/run.hpp"

namespace perdure {

// Hears what the runtime has done.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  // The run has been read from the store, and nothing has been decided about it yet.
  virtual void on_loaded(const Run& /*run*/) {}
  // A stored run is about to be driven.
  virtual void on_driven(const Run& /*run*/) {}
  // Sees records as they are decided, with the sequence number of the first. What it writes is committed with
  // them. What it returns, if anything, runs once they are on disk.
  virtual std::function<void()> on_decided(const Run& /*run*/, std::span<const Record> /*records*/,
                                           std::uint64_t /*sequence*/) {
    return {};
  }
  // A model is writing the answer of this step. Nothing records that.
  virtual void on_text(const Run& /*run*/, const Task& /*task*/, StepNumber /*step*/,
                       const TextDelta& /*delta*/) {}
  // This process no longer drives the run: it ended or waits, or the runtime is draining.
  virtual void on_released(const Run& /*run*/) {}
  // Other processes have agreed that one more run may start, so it no longer waits in its lane.
  virtual void on_admitted() {}
  // The run leaves memory, though this process still drives it. See Runtime::allow_dormancy().
  virtual void on_dormant(const Run& /*run*/) {}
  // In place of on_released() for a dormant run, when the runtime drains.
  virtual void on_dormant_released(const std::string& /*run_id*/, const std::string& /*dag*/) {}
};

}  // namespace perdure
