#pragma once

#include <cstdint>
#include <functional>

#include "engine/base/time.hpp"

namespace perdure {

// The one thread that owns run state, with its clock. Only post() may be called from other threads.
class EventLoop {
 public:
  using Job = std::function<void()>;
  using TimerId = std::uint64_t;  // Never 0.

  virtual ~EventLoop() = default;

  virtual Timestamp now() const = 0;
  // Runs the job later, after those posted before it.
  virtual void post(Job job) = 0;
  // Runs the job once now() has reached `due`.
  virtual TimerId at(Timestamp due, Job job) = 0;
  // The job will not run. An id that has fired, or 0, is passed over.
  virtual void cancel(TimerId timer) = 0;
};

}  // namespace perdure
