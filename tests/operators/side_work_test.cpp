#include "operators/side_work.hpp"

#include <gtest/gtest.h>

#include <latch>
#include <string>

#include "operators/asio_loop.hpp"

namespace perdure {
namespace {

// The first piece of work ends only after that with another key, so with one thread for all it would never
// end.
TEST(SideThreadPool, KeepsEachKeysOrderAndLetsOtherKeysPass) {
  AsioLoop loop;
  std::latch other_is_done(1);
  std::string order;
  const std::unique_ptr<SideWork> side = make_side_threads(loop, 2);
  const auto note = [&](char piece) {
    order += piece;
    if (piece == 'x') other_is_done.count_down();
    if (order.size() == 4) loop.stop();
  };
  side->request(
      [&] {
        other_is_done.wait();
        return 'a';
      },
      note, "slow");
  side->request([] { return 'b'; }, note, "slow");
  side->request([] { return 'c'; }, note, "slow");
  side->request([] { return 'x'; }, note, "other");
  loop.run();
  EXPECT_EQ(order, "xabc");
}

}  // namespace
}  // namespace perdure
