#pragma once

#include <ctime>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>

#include "operators/descriptor.hpp"
#include "operators/event_loop.hpp"

namespace perdure {

// The timers of one system clock, on one timerfd. Asio's own would miss a step of the wall clock, and the
// time that the machine was suspended. Times count from the clock's zero.
class TimerQueue {
 public:
  explicit TimerQueue(clockid_t clock);

  Duration now() const;
  // Readable when run_due() should be called.
  int descriptor() const { return alarm_.number(); }

  // Ids must rise.
  void add(EventLoop::TimerId id, Duration due, EventLoop::Job job);
  void cancel(EventLoop::TimerId id);
  // Runs the jobs that are due, while `go_on` says so after each. Those with an id above `newest` wait for
  // the next call, so that they cannot starve other work.
  void run_due(EventLoop::TimerId newest, const std::function<bool()>& go_on);

 private:
  void set_alarm(Duration due);

  clockid_t clock_;
  Descriptor alarm_;
  Duration set_for_ = Duration::max();
  std::map<std::pair<Duration, EventLoop::TimerId>, EventLoop::Job> jobs_;
  std::unordered_map<EventLoop::TimerId, Duration> due_;
};

}  // namespace perdure
