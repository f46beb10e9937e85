#include "operators/models/model_queues.hpp"

#include <gtest/gtest.h>

#include <deque>

#include "tests/stories/fake_loop.hpp"

namespace perdure {
namespace {

class SharedModelLimits : public testing::Test {
 protected:
  using Seconds = std::chrono::seconds;

  ModelTicket& join(const std::string& name, std::optional<unsigned> limit, const std::string& model = "m") {
    ModelTicket& ticket =
        tickets_.emplace_back(queues_, model, limit, [this, name](std::optional<Duration> pause) {
          calls_ += pause ? name + "!" + std::to_string(std::chrono::floor<Seconds>(*pause).count()) : name;
        });
    ticket.join();
    return ticket;
  }
  const std::string& calls_after(Duration time = {}) {
    loop_.run_for(time);
    return calls_;
  }

  FakeLoop loop_{Timestamp(std::chrono::hours(1))};
  ModelQueues queues_{loop_};
  std::deque<ModelTicket> tickets_;
  std::string calls_;
};

TEST_F(SharedModelLimits, RequestsLeaveInOrderUnderTheLowestLimit) {
  ModelTicket& a = join("a", 2);
  ModelTicket& b = join("b", 2);
  join("c", std::nullopt);
  join("d", 3);
  join("e", 3);
  join("X", 1, "another");
  EXPECT_EQ(calls_after(), "abX");
  a.leave();
  EXPECT_EQ(calls_after(), "abXc");
  b.leave();
  EXPECT_EQ(calls_after(), "abXcde");
}

TEST_F(SharedModelLimits, RequestsThatAreStoppedTogetherLetNoneOutAndLeaveNothingBehind) {
  for (const char* name : {"a", "b", "c"}) join(name, 1);
  for (ModelTicket& ticket : tickets_) ticket.leave();
  EXPECT_EQ(calls_after(), "a");
  EXPECT_EQ(queues_.size(), 0U);
}

TEST_F(SharedModelLimits, APauseHoldsAllAndARepeatedRequestKeepsItsPlace) {
  ModelTicket& a = join("a", 1);
  join("b", 1);
  a.pause_all(kLongestRequestWait);
  a.pause_all(Seconds(1));
  a.leave();
  a.join();
  EXPECT_EQ(calls_after(kLongestRequestWait - Duration(1)), "a");
  EXPECT_EQ(calls_after(Duration(1)), "aa");
  a.leave();
  EXPECT_EQ(calls_after(), "aab");
}

TEST_F(SharedModelLimits, ALongerPauseTurnsRequestsAwayAndOutlivesThem) {
  ModelTicket& a = join("a", 1);
  join("b", 1);
  a.pause_all(Seconds(100));
  a.leave();
  EXPECT_EQ(calls_after(Seconds(30)), "ab!100");
  join("c", 1);
  EXPECT_EQ(calls_after(Seconds(69)), "ab!100c!70");
  EXPECT_EQ(queues_.size(), 1U);
  calls_after(Seconds(1));
  EXPECT_EQ(queues_.size(), 0U);
}

TEST_F(SharedModelLimits, ManyRequestsThatEndAsTheyAreCalledTakeNoStack) {
  ModelTicket& first = join("a", 1);
  std::size_t called = 0;
  for (int i = 0; i < 20'000; ++i) {
    tickets_.emplace_back(queues_, "m", 1, [&](std::optional<Duration>) { tickets_[++called].leave(); })
        .join();
  }
  first.leave();
  calls_after();
  EXPECT_EQ(called, 20'000U);
  EXPECT_EQ(queues_.size(), 0U);
}

}  // namespace
}  // namespace perdure
