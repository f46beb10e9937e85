#include "operators/socket_set.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

namespace perdure {
namespace {

class SocketSets : public testing::Test {
 protected:
  SocketSets() { EXPECT_TRUE(set_.set_up()); }

  // It has a byte to read.
  int ready_socket() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    EXPECT_EQ(::write(ends[1], "x", 1), 1);
    sockets_.emplace_back(ends[1]);
    return sockets_.emplace_back(ends[0]).number();
  }

  AsioLoop loop_;
  SocketSet set_{loop_};
  std::vector<Descriptor> sockets_;
};

TEST_F(SocketSets, ACrowdOfReadySocketsLetsOtherWorkThrough) {
  constexpr int kSockets = 300;
  int served = 0;
  int served_before_other = 0;
  for (int i = 0; i < kSockets; ++i) {
    set_.watch(ready_socket(), AsioLoop::Readiness::kReadable, [&](int socket, unsigned) {
      set_.unwatch(socket);
      if (++served == kSockets) loop_.stop();
    });
  }
  const int other = ready_socket();
  loop_.watch(other, AsioLoop::Readiness::kReadable, [&](AsioLoop::Readiness) {
    served_before_other = served;
    loop_.unwatch(other);
  });
  loop_.run();
  EXPECT_EQ(served, kSockets);
  EXPECT_LE(served_before_other, 32);
}

TEST_F(SocketSets, ASocketIsReportedForAsLongAsItIsWatchedEvenUnderAReusedNumber) {
  const int first = ready_socket();
  set_.watch(first, AsioLoop::Readiness::kReadable,
             [](int, unsigned) { ADD_FAILURE() << "it was unwatched"; });
  set_.unwatch(first);
  sockets_.clear();
  const int second = ready_socket();
  ASSERT_EQ(second, first);
  int reports = 0;
  set_.watch(second, AsioLoop::Readiness::kBoth, [&](int, unsigned readiness) {
    EXPECT_EQ(readiness, static_cast<unsigned>(AsioLoop::Readiness::kBoth));
    if (++reports == 3) loop_.stop();
  });
  loop_.run();
  EXPECT_EQ(reports, 3);
}

}  // namespace
}  // namespace perdure
