#include "operators/asio_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <list>
#include <unordered_map>
#include <utility>

#include "operators/timer_queue.hpp"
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
  TimerQueue wall_timers{CLOCK_REALTIME};
  TimerQueue steady_timers{CLOCK_BOOTTIME};
  TimerId last_timer = 0;
  std::unordered_map<int, std::shared_ptr<DescriptorWatch>> watches;
  std::list<SignalWatch> signals;
};

AsioLoop::AsioLoop() : state_(std::make_unique<State>()) {
  for (TimerQueue* timers : {&state_->wall_timers, &state_->steady_timers}) {
    watch(timers->descriptor(), Readiness::kReadable, [this, timers](Readiness) {
      timers->run_due(state_->last_timer, [this] {
        state_->check();
        return !state_->context.stopped();
      });
    });
  }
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

SteadyTime AsioLoop::steady_now() const { return SteadyTime(state_->steady_timers.now()); }

void AsioLoop::post(Job job) {
  boost::asio::post(state_->context, [this, job = std::move(job)] {
    state_->check();
    job();
  });
}

void AsioLoop::before_each_job(Job check) { state_->check = std::move(check); }

void AsioLoop::send_only_while(std::function<bool()> allowed) { state_->may_send = std::move(allowed); }

bool AsioLoop::may_send() const { return state_->may_send(); }

EventLoop::TimerId AsioLoop::at(Timestamp due, Job job) {
  state_->wall_timers.add(++state_->last_timer, due.time_since_epoch(), std::move(job));
  return state_->last_timer;
}

EventLoop::TimerId AsioLoop::after(Duration wait, Job job) {
  state_->steady_timers.add(++state_->last_timer, state_->steady_timers.now() + wait, std::move(job));
  return state_->last_timer;
}

void AsioLoop::cancel(TimerId timer) {
  state_->steady_timers.cancel(timer);
  state_->wall_timers.cancel(timer);
}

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
