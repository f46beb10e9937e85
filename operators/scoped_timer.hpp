#pragma once

#include <utility>

#include "operators/event_loop.hpp"

namespace perdure {

// At most one pending job, which cannot outlive its owner.
class ScopedTimer {
 public:
  explicit ScopedTimer(EventLoop& loop) : loop_(loop) {}
  ScopedTimer(const ScopedTimer&) = delete;
  ScopedTimer& operator=(const ScopedTimer&) = delete;
  ~ScopedTimer() { cancel(); }

  // Both replace the pending job.
  void start(Duration wait, EventLoop::Job job) {
    cancel();
    id_ = loop_.after(wait, std::move(job));
  }
  void start_at(Timestamp due, EventLoop::Job job) {
    cancel();
    id_ = loop_.at(due, std::move(job));
  }
  void cancel() { loop_.cancel(std::exchange(id_, 0)); }

 private:
  EventLoop& loop_;
  EventLoop::TimerId id_ = 0;
};

}  // namespace perdure
