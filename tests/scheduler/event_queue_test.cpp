#include "scheduler/api/event_queue.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "tests/stories/fake_loop.hpp"

namespace perdure {
namespace {

class QueuedEvents : public testing::Test {
 protected:
  void add(std::size_t count) {
    queue.add(count, [this, base = added](std::size_t first, std::size_t end) {
      for (; first < end; ++first) EXPECT_EQ(base + first, sent++);
    });
    added += count;
  }
  // The most events that are sent between two turns of a job that wants the loop all the time.
  void watch() {
    most_in_a_turn = std::max(most_in_a_turn, sent - std::exchange(seen, sent));
    if (sent < added) loop.post([this] { watch(); });
  }

  FakeLoop loop{Timestamp()};
  EventQueue queue{loop, [] { return std::size_t{100}; }};
  std::size_t added = 0;
  std::size_t sent = 0;
  std::size_t seen = 0;
  std::size_t most_in_a_turn = 0;
};

TEST_F(QueuedEvents, AFewLeaveAtOnce) {
  add(3);
  add(2);
  EXPECT_EQ(sent, 5U);
}

TEST_F(QueuedEvents, ManyLeaveInOrderAndLetOtherJobsIn) {
  add(100'000);
  for (int i = 0; i < 1000; ++i) add(3);

  watch();
  loop.run_for({});

  EXPECT_EQ(sent, added);
  EXPECT_LT(most_in_a_turn, 1000U);
}

TEST_F(QueuedEvents, AFlushLeavesNoneBehind) {
  add(100'000);
  queue.flush();
  EXPECT_EQ(sent, added);
}

}  // namespace
}  // namespace perdure
