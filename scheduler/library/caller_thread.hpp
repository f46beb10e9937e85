#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "engine/base/result.hpp"

namespace perdure {

// The thread that waits in run() or resume(), as the event loop sees it.
class CallerThread {
 public:
  // One at a time: the job before it must have begun.
  void give(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(job);
    wake_.notify_one();
  }

  // Lets the thread go, with the number of the run's last record. The first word counts.
  void dismiss(Result<std::uint64_t> end) {
    const std::scoped_lock lock(mutex_);
    if (!end_) end_.emplace(std::move(end));
    wake_.notify_one();
  }

  // Called by that thread: does the jobs until it is dismissed.
  Result<std::uint64_t> serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return job_ || end_; });
      if (end_) return *end_;
      const std::function<void()> job = std::exchange(job_, nullptr);
      lock.unlock();
      job();
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  std::function<void()> job_;
  std::optional<Result<std::uint64_t>> end_;
};

}  // namespace perdure
