#include "operators/timer_queue.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <chrono>

#include "engine/base/check.hpp"

namespace perdure {

TimerQueue::TimerQueue(clockid_t clock)
    : clock_(clock), alarm_(timerfd_create(clock, TFD_CLOEXEC | TFD_NONBLOCK)) {
  PERDURE_CHECK(alarm_);
}

Duration TimerQueue::now() const {
  timespec time{};
  clock_gettime(clock_, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
}

void TimerQueue::add(EventLoop::TimerId id, Duration due, EventLoop::Job job) {
  jobs_.emplace(std::pair(due, id), std::move(job));
  due_.emplace(id, due);
  if (due < set_for_) set_alarm(due);
}

// The alarm stays set: one idle wake-up is cheaper than a system call for each timeout that is not needed.
void TimerQueue::cancel(EventLoop::TimerId id) {
  if (const auto entry = due_.extract(id)) jobs_.erase(std::pair(entry.mapped(), id));
}

void TimerQueue::run_due(EventLoop::TimerId newest, const std::function<bool()>& go_on) {
  const Duration start = now();
  while (!jobs_.empty()) {
    const auto [due, id] = jobs_.begin()->first;
    if (due > start || id > newest) break;
    const auto entry = jobs_.extract(jobs_.begin());
    due_.erase(id);
    entry.mapped()();
    if (!go_on()) break;
  }
  set_alarm(jobs_.empty() ? Duration::max() : jobs_.begin()->first.first);
}

// Also makes the descriptor unreadable until then. Only an absolute alarm follows a clock that is set.
void TimerQueue::set_alarm(Duration due) {
  set_for_ = due;
  const bool is_absolute = clock_ == CLOCK_REALTIME;
  itimerspec setting{};  // Zero turns the alarm off.
  if (due != Duration::max()) {
    const auto micros = std::max<Duration::rep>((is_absolute ? due : due - now()).count(), 1);
    setting.it_value = {.tv_sec = micros / 1'000'000, .tv_nsec = micros % 1'000'000 * 1000};
  }
  PERDURE_CHECK(timerfd_settime(alarm_.number(), is_absolute ? TFD_TIMER_ABSTIME : 0, &setting, nullptr) ==
                0);
}

}  // namespace perdure
