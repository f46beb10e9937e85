#include "scheduler/runtime/key_waiters.hpp"

#include <gtest/gtest.h>

#include "tests/stories/fake_loop.hpp"

namespace perdure {
namespace {

// Plays the lookups: the tasks that have been woken learn of the key together.
class WaitersForAKey : public testing::Test {
 protected:
  static constexpr TaskNumber kTasks = 1000;

  void wait_all(const std::optional<KeyWaiters::Call>& busy) {
    for (TaskNumber task = 1; task <= kTasks; ++task) waiters.add({"r", task}, "k", busy);
  }
  void deliver(const std::function<void(const TaskAddress&)>& decide) {
    while (!woken.empty()) {
      const std::vector<TaskAddress> batch = std::exchange(woken, {});
      ++lookups;
      for (const TaskAddress& task : batch) decide(task);
      waiters.on_looked_up("k", batch.size());
    }
  }

  FakeLoop loop{Timestamp()};
  std::vector<TaskAddress> woken;
  std::size_t wakes = 0;
  std::size_t lookups = 0;
  KeyWaiters waiters{loop, [this](const TaskAddress& task, const std::string& /*key*/) {
                       ++wakes;
                       woken.push_back(task);
                       return true;
                     }};
};

TEST_F(WaitersForAKey, ThatEachTakeItInTurnAreWokenAFewTimesEach) {
  std::optional<KeyWaiters::Call> busy = KeyWaiters::Call{{"other", 1}, 1};
  wait_all(busy);
  std::set<TaskAddress> senders;
  while (busy) {
    waiters.on_call_ended(*std::exchange(busy, std::nullopt));
    deliver([&](const TaskAddress& task) {
      if (busy) return waiters.add(task, "k", busy);
      busy.emplace(task, 1);
      senders.insert(task);
    });
  }
  EXPECT_EQ(senders.size(), kTasks);
  EXPECT_LE(wakes, 3 * kTasks);
}

TEST_F(WaitersForAKey, ThatAllReuseAResultNeedFewLookups) {
  const KeyWaiters::Call busy({"other", 1}, 1);
  wait_all(busy);
  waiters.on_call_ended(busy);
  deliver([](const TaskAddress&) {});
  EXPECT_EQ(wakes, kTasks);
  EXPECT_EQ(lookups, 10U);
}

TEST_F(WaitersForAKey, OfAnotherProcessSendOneOfThemToLook) {
  wait_all(std::nullopt);
  for (int look = 0; look < 5; ++look) {
    loop.run_for(std::chrono::milliseconds(100));
    deliver([&](const TaskAddress& task) { waiters.add(task, "k", std::nullopt); });
  }
  EXPECT_EQ(wakes, 5U);
}

}  // namespace
}  // namespace perdure
