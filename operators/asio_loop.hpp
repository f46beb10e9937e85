#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "operators/event_loop.hpp"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}  // namespace boost::asio

namespace perdure {

// The real event loop. It sleeps until there is work. Both of its clocks go on while the machine is
// suspended. Any one thread may run it. While it runs, other threads may call only post() and stop(). It must
// outlive whatever uses it.
class AsioLoop final : public EventLoop {
 public:
  enum class Readiness : std::uint8_t { kReadable = 1, kWritable = 2, kBoth = 3 };

  AsioLoop();
  AsioLoop(const AsioLoop&) = delete;
  AsioLoop& operator=(const AsioLoop&) = delete;
  ~AsioLoop() override;

  // Runs jobs until stop(). It can be called again, and then takes up the jobs that were left.
  void run();
  // Ends run() after the current job, or the next run() at once if none is under way.
  void stop();

  Timestamp now() const override;
  SteadyTime steady_now() const override;
  void post(Job job) override;
  TimerId at(Timestamp due, Job job) override;
  TimerId after(Duration wait, Job job) override;
  void cancel(TimerId timer) override;

  // Runs before each job, timer and report of a descriptor, and may cancel the last two. It must be quick.
  void before_each_job(Job check);
  // A job can stall halfway, so a request asks at the last moment. `allowed` must leave the loop alone.
  void send_only_while(std::function<bool()> allowed);
  bool may_send() const;

  // Catches these signals for the loop's lifetime, and runs the handler as a job each time one arrives.
  void on_signals(const std::vector<int>& signals, std::function<void(int)> handler);

  // Calls `ready`, with kReadable or kWritable, for as long as the descriptor is ready, has hung up or has
  // failed; now and then also when it is not. Replaces an earlier watch, and makes the descriptor
  // non-blocking. The caller still owns it, and calls unwatch() before closing it.
  void watch(int descriptor, Readiness wanted, std::function<void(Readiness)> ready);
  // A descriptor that is not watched is passed over.
  void unwatch(int descriptor);

  boost::asio::io_context& context();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace perdure
