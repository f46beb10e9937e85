#pragma once

#include <cstdint>
#include <functional>

#include "engine/base/time.hpp"

namespace perdure {

// The one thread that owns run state, with its clocks. Only post() may be called from other threads.
class EventLoop {
 public:
  using Job = std::function<void()>;
  using TimerId = std::uint64_t;  // Never 0.

  virtual ~EventLoop() = default;

  // The wall clock, which can be set forward or back at any moment.
  virtual Timestamp now() const = 0;
  virtual SteadyTime steady_now() const = 0;
  // Runs the job later, after those posted before it.
  virtual void post(Job job) = 0;
  // Runs the job once now() has reached `due`. For times of day, such as ticks.
  virtual TimerId at(Timestamp due, Job job) = 0;
  // Runs the job once `wait` has passed, whatever the wall clock does. For timeouts and delays.
  virtual TimerId after(Duration wait, Job job) = 0;
  // The job will not run. An id that has fired, or 0, is passed over.
  virtual void cancel(TimerId timer) = 0;
};

}  // namespace perdure
