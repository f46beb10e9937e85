#include "operators/side_sequence.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <thread>

#include "operators/asio_loop.hpp"

namespace perdure {
namespace {

class SideSequences : public testing::Test {
 protected:
  // Notes its name, and where its work was done.
  SideWork::Work piece(std::string name) {
    return [this, name = std::move(name)]() -> EventLoop::Job {
      return [this, name, is_aside = std::this_thread::get_id() != loop_thread_] {
        done_ += name + (is_aside ? " aside, " : " here, ");
      };
    };
  }

  const std::thread::id loop_thread_ = std::this_thread::get_id();
  AsioLoop loop_;
  std::unique_ptr<SideWork> threads_ = make_side_threads(loop_, 1);
  std::string done_;
  std::optional<SideSequence> sequence_{std::in_place, loop_, *threads_};
};

TEST_F(SideSequences, OnlyLargePiecesLeaveTheLoopAndNoneOvertakes) {
  sequence_->run(1, piece("a"));
  EXPECT_EQ(done_, "a here, ");
  sequence_->run(SideSequence::kLargeBytes, piece("b"));
  for (const char* name : {"c", "d", "e"}) sequence_->run(SideSequence::kLargeBytes - 1, piece(name));
  sequence_->run_aside(piece("f"));
  sequence_->then([this] { loop_.stop(); });
  EXPECT_EQ(done_, "a here, ");
  loop_.run();
  EXPECT_EQ(done_, "a here, b aside, c here, d here, e here, f aside, ");
  EXPECT_FALSE(sequence_->is_busy());
  EXPECT_EQ(sequence_->backlog(), 0U);
}

TEST_F(SideSequences, NothingRunsOnceTheSequenceIsGone) {
  sequence_->run_aside([this]() -> EventLoop::Job {
    return [this] {
      sequence_.emplace(loop_, *threads_).run_aside(piece("dropped"));
      sequence_.reset();
      threads_->submit({}, [this]() -> EventLoop::Job { return [this] { loop_.stop(); }; });
    };
  });
  sequence_->run(1, piece("behind"));
  loop_.run();
  EXPECT_EQ(done_, "");
}

}  // namespace
}  // namespace perdure
