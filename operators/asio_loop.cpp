#include "operators/asio_loop.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <list>
#include <map>
#include <unordered_map>
#include <utility>

#include "engine/base/check.hpp"
#include "operators/descriptor.hpp"
#include "operators/wall_clock.hpp"

namespace perdure {
namespace {

using Readiness = AsioLoop::Readiness;

}  // namespace

// Turns Asio's single waits into a standing watch on a descriptor that someone else owns.
class DescriptorWatch : public std::enable_shared_from_this<DescriptorWatch> {
 public:
  DescriptorWatch(boost::asio::io_context& context, int descriptor, const EventLoop::Job& check)
      : stream_(context, descriptor), check_(check) {}

  void want(Readiness wanted, std::function<void(Readiness)> ready) {
    wanted_ = static_cast<unsigned>(wanted);
    ready_ = std::move(ready);
    wait_for(Readiness::kReadable);
    wait_for(Readiness::kWritable);
  }

  void end() {
    wanted_ = 0;
    stream_.release();
  }

 private:
  void wait_for(Readiness kind) {
    const auto bit = static_cast<unsigned>(kind);
    if ((wanted_ & bit) == 0 || (waiting_ & bit) != 0) return;
    waiting_ |= bit;
    using Waits = boost::asio::posix::descriptor_base;
    stream_.async_wait(kind == Readiness::kReadable ? Waits::wait_read : Waits::wait_write,
                       [self = shared_from_this(), kind](boost::system::error_code) { self->report(kind); });
  }

  void report(Readiness kind) {
    const auto bit = static_cast<unsigned>(kind);
    waiting_ &= ~bit;
    check_();
    if ((wanted_ & bit) == 0) return;
    const auto ready = ready_;  // It may replace itself.
    ready(kind);
    wait_for(kind);
  }

  boost::asio::posix::stream_descriptor stream_;
  const EventLoop::Job& check_;
  std::function<void(Readiness)> ready_;
  unsigned wanted_ = 0;
  unsigned waiting_ = 0;
};

// Asio's timers count elapsed time, so they would miss a change of the clock. An absolute timerfd does not.
class WallClockTimers {
 public:
  WallClockTimers() : alarm_(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)) {
    PERDURE_CHECK(alarm_);
  }

  int descriptor() const { return alarm_.number(); }

  EventLoop::TimerId add(Timestamp due, EventLoop::Job job) {
    jobs_.emplace(std::pair(due, ++last_id_), std::move(job));
    due_.emplace(last_id_, due);
    if (due < set_for_) set_alarm(due);
    return last_id_;
  }

  // The alarm stays set: one idle wake-up is cheaper than a system call for each timeout that is not needed.
  void cancel(EventLoop::TimerId id) {
    if (const auto entry = due_.extract(id)) jobs_.erase(std::pair(entry.mapped(), id));
  }

  void run_due(const boost::asio::io_context& context, const EventLoop::Job& check) {
    const Timestamp now = wall_clock_now();
    const EventLoop::TimerId newest = last_id_;  // Later ones wait a turn, so that they cannot starve others.
    while (!jobs_.empty() && !context.stopped()) {
      const auto [due, id] = jobs_.begin()->first;
      if (due > now || id > newest) break;
      const auto entry = jobs_.extract(jobs_.begin());
      due_.erase(id);
      entry.mapped()();
      check();
    }
    set_alarm(jobs_.empty() ? Timestamp::max() : jobs_.begin()->first.first);
  }

 private:
  // Also makes the descriptor unreadable until then.
  void set_alarm(Timestamp due) {
    set_for_ = due;
    itimerspec setting{};  // Zero turns the alarm off.
    if (due != Timestamp::max()) {
      const auto micros = std::max<Duration::rep>(due.time_since_epoch().count(), 1);
      setting.it_value = {.tv_sec = micros / 1'000'000, .tv_nsec = micros % 1'000'000 * 1000};
    }
    PERDURE_CHECK(timerfd_settime(alarm_.number(), TFD_TIMER_ABSTIME, &setting, nullptr) == 0);
  }

  Descriptor alarm_;
  Timestamp set_for_ = Timestamp::max();
  EventLoop::TimerId last_id_ = 0;
  std::map<std::pair<Timestamp, EventLoop::TimerId>, EventLoop::Job> jobs_;
  std::unordered_map<EventLoop::TimerId, Timestamp> due_;
};

class SignalWatch {
 public:
  SignalWatch(boost::asio::io_context& context, std::function<void(int)> handler)
      : signals_(context), handler_(std::move(handler)) {
    wait();
  }

  void add(int signal) {
    signals_.add(signal);
    // Asio's handler would make other threads' system calls fail with EINTR.
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    action.sa_flags |= SA_RESTART;
    sigaction(signal, &action, nullptr);
  }

 private:
  void wait() {
    signals_.async_wait([this](boost::system::error_code error, int signal) {
      if (error) return;
      wait();
      handler_(signal);
    });
  }

  boost::asio::signal_set signals_;
  std::function<void(int)> handler_;
};

struct AsioLoop::State {
  // With a concurrency hint of 1, jobs from other threads would overtake those posted by the loop itself.
  boost::asio::io_context context;
  Job check = [] {};
  std::function<bool()> may_send = [] { return true; };
  WallClockTimers timers;
  std::unordered_map<int, std::shared_ptr<DescriptorWatch>> watches;
  std::list<SignalWatch> signals;
};

AsioLoop::AsioLoop() : state_(std::make_unique<State>()) {
  watch(state_->timers.descriptor(), Readiness::kReadable,
        [this](Readiness) { state_->timers.run_due(state_->context, state_->check); });
}

AsioLoop::~AsioLoop() {
  for (const auto& [descriptor, watch] : state_->watches) watch->end();
}

void AsioLoop::run() {
  const auto keep_running = boost::asio::make_work_guard(state_->context);
  state_->context.run();
  state_->context.restart();
}

void AsioLoop::stop() { state_->context.stop(); }

Timestamp AsioLoop::now() const { return wall_clock_now(); }

void AsioLoop::post(Job job) {
  boost::asio::post(state_->context, [this, job = std::move(job)] {
    state_->check();
    job();
  });
}

void AsioLoop::before_each_job(Job check) { state_->check = std::move(check); }

void AsioLoop::send_only_while(std::function<bool()> allowed) { state_->may_send = std::move(allowed); }

bool AsioLoop::may_send() const { return state_->may_send(); }

EventLoop::TimerId AsioLoop::at(Timestamp due, Job job) { return state_->timers.add(due, std::move(job)); }

void AsioLoop::cancel(TimerId timer) { state_->timers.cancel(timer); }

void AsioLoop::on_signals(const std::vector<int>& signals, std::function<void(int)> handler) {
  SignalWatch& watch = state_->signals.emplace_back(state_->context, std::move(handler));
  for (const int signal : signals) watch.add(signal);
}

void AsioLoop::watch(int descriptor, Readiness wanted, std::function<void(Readiness)> ready) {
  auto& watch = state_->watches[descriptor];
  if (!watch) watch = std::make_shared<DescriptorWatch>(state_->context, descriptor, state_->check);
  watch->want(wanted, std::move(ready));
}

void AsioLoop::unwatch(int descriptor) {
  if (const auto entry = state_->watches.extract(descriptor)) entry.mapped()->end();
}

boost::asio::io_context& AsioLoop::context() { return state_->context; }

}  // namespace perdure
