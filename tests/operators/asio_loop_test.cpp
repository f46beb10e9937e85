#include "operators/asio_loop.hpp"

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <csignal>
#include <thread>

#include "operators/process/spawn.hpp"

namespace perdure {
namespace {

using std::chrono::milliseconds;

TEST(RealLoop, RunsTimersInOrderAndNeverEarly) {
  AsioLoop loop;
  std::string order;
  const Timestamp start = loop.now();
  loop.at(start + milliseconds(30), [&] {
    EXPECT_GE(loop.now(), start + milliseconds(30));
    loop.stop();
  });
  loop.at(start + milliseconds(10), [&] { order += 'b'; });
  loop.at(start + milliseconds(10), [&] { order += 'c'; });
  loop.cancel(loop.at(start + milliseconds(5), [&] { order += 'x'; }));
  loop.at(Timestamp(), [&] { order += 'a'; });
  loop.at(Timestamp::max(), [&] { order += 'x'; });
  loop.cancel(0);
  loop.run();
  EXPECT_EQ(order, "abc");
}

TEST(RealLoop, RunsDelaysInOrderAndNeverEarly) {
  AsioLoop loop;
  std::string order;
  const SteadyTime start = loop.steady_now();
  loop.after(milliseconds(-1), [&] { order += 'a'; });
  loop.after(milliseconds(10), [&] { order += 'b'; });
  loop.cancel(loop.after(milliseconds(5), [&] { order += 'x'; }));
  loop.after(milliseconds(30), [&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(order, "ab");
  EXPECT_GE(loop.steady_now() - start, milliseconds(30));
}

TEST(RealLoop, KeepsTheOrderOfJobsAcrossThreads) {
  AsioLoop loop;
  std::string order;
  loop.post([&] {
    loop.post([&] { order += 'a'; });
    std::thread([&] { loop.post([&] { order += 'b'; }); }).join();
    loop.post([&] { loop.stop(); });
  });
  loop.run();
  EXPECT_EQ(order, "ab");
}

TEST(RealLoop, ItsCheckComesBeforeEachJobTimerAndReport) {
  AsioLoop loop;
  const Descriptor ready(::eventfd(1, EFD_CLOEXEC));
  bool is_checked = false;
  int checked_jobs = 0;
  int left = 4;
  const auto job = [&] {
    checked_jobs += std::exchange(is_checked, false) ? 1 : 0;
    if (--left == 0) loop.stop();
  };
  loop.before_each_job([&] { is_checked = true; });
  loop.post(job);
  loop.at(Timestamp(), job);
  loop.at(Timestamp(), job);
  loop.watch(ready.number(), AsioLoop::Readiness::kReadable, [&](AsioLoop::Readiness) {
    loop.unwatch(ready.number());
    job();
  });
  loop.run();
  EXPECT_EQ(checked_jobs, 4);
}

TEST(RealLoop, OverdueTimersDoNotStarveJobs) {
  AsioLoop loop;
  int fired = 0;
  std::function<void()> again = [&] {
    if (++fired == 1) loop.post([&] { loop.stop(); });
    if (fired < 1000) loop.at(Timestamp(), again);
  };
  loop.at(Timestamp(), again);
  loop.run();
  EXPECT_LT(fired, 10);
}

TEST(RealLoop, HearsEverySignalOnAnotherThread) {
  AsioLoop loop;
  std::vector<int> heard;
  loop.on_signals({SIGUSR1, SIGUSR2}, [&](int signal) {
    heard.push_back(signal);
    if (heard.size() == 1) {
      kill(getpid(), SIGUSR2);
    } else {
      loop.stop();
    }
  });
  std::thread runner([&] { loop.run(); });
  kill(getpid(), SIGUSR1);
  runner.join();
  EXPECT_EQ(heard, (std::vector{SIGUSR1, SIGUSR2}));
}

TEST(RealLoop, ReportsADescriptorForAsLongAsItIsReady) {
  AsioLoop loop;
  const Pipe pipe = *open_pipe();
  ASSERT_EQ(write(pipe.write_end.number(), "abcd", 4), 4);
  std::string seen;
  loop.watch(pipe.read_end.number(), AsioLoop::Readiness::kReadable, [&](AsioLoop::Readiness) {
    char byte = 0;
    if (read(pipe.read_end.number(), &byte, 1) == 1) seen += byte;
    if (seen.size() != 3) return;
    loop.unwatch(pipe.read_end.number());
    loop.at(loop.now() + milliseconds(5), [&] { loop.stop(); });
  });
  loop.run();
  EXPECT_EQ(seen, "abc");
}

}  // namespace
}  // namespace perdure
