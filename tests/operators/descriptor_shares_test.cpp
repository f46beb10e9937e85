#include "operators/descriptor_shares.hpp"

#include <sys/resource.h>

#include "tests/operators/live_fixture.hpp"
#include "tests/operators/loopback_server.hpp"

namespace perdure {
namespace {

TEST(DescriptorSharing, TheStoreKeepsItsShareUnderEveryLimit) {
  using Shares = DescriptorShares;
  for (std::size_t limit = 512; limit < 200'000; ++limit) {
    const Shares shares = share_descriptors(limit);
    const std::size_t used = (shares.commands + shares.mcp_servers) * Shares::kPerChild +
                             shares.connecting_requests * Shares::kExtraWhileConnecting +
                             shares.http_requests + shares.idle_connections + shares.api_connections +
                             shares.worker_connections;
    ASSERT_LE(used + Shares::kForTheStore, limit);
    ASSERT_GE(
        std::min({shares.commands, shares.mcp_servers, shares.http_requests, shares.connecting_requests}),
        1U);
  }
}

// Operators that were made under a low limit.
class FewDescriptors : public LiveFixture {
 protected:
  static constexpr std::size_t kLimit = 400;

  FewDescriptors() {
    rlimit plenty{};
    getrlimit(RLIMIT_NOFILE, &plenty);
    const rlimit few{kLimit, plenty.rlim_max};
    setrlimit(RLIMIT_NOFILE, &few);
    operators_ = make_embedded_operators(loop_, environment_);
    setrlimit(RLIMIT_NOFILE, &plenty);
  }

  ToolCall get(std::string url) const {
    return {.dag = dag_, .target = HttpTarget{"GET", {text_piece(std::move(url))}}};
  }

  ToolCall of_server(McpRequest::Action action, const std::string& task, const std::string& server) const {
    ToolCall call = shell("echo " + task + server + " >&2; touch " + task + server + "; cat >/dev/null");
    call.task_id = task;
    call.mcp = McpRequest{action, server};
    return call;
  }

  const DescriptorShares shares_ = share_descriptors(kLimit);
};

TEST_F(FewDescriptors, AQueuedRequestHasNotLeftAndItsTimeoutHasNotBegun) {
  const LoopbackServer silent({{}}, [this] { loop_.stop(); });
  const LoopbackServer prompt({LoopbackServer::reply(200, "ok")});
  for (std::size_t i = 0; i < shares_.http_requests; ++i) start(get(silent.url()));
  Pending& withdrawn = start(get(prompt.url("/withdrawn")));
  ToolCall hasty = get(silent.url("/hasty"));
  hasty.timeout = std::chrono::milliseconds(1);
  Pending& timed = start(hasty);
  Pending& queued = start(get(prompt.url("/queued")));
  run_until([&] { return silent.requests().size() == shares_.http_requests; });
  EXPECT_EQ(verdict(run(shell("sleep 0.02"))), "succeeded");
  EXPECT_FALSE(timed.reply);
  EXPECT_TRUE(prompt.requests().empty());

  operators_->wind_down(withdrawn.id);
  operators_->kill(pending_.front().id);
  EXPECT_EQ(verdict(wait(withdrawn)), "not_sent transient WorkerLostError");
  EXPECT_EQ(wait(queued).output, "ok");
  EXPECT_TRUE(timed.reply);
  EXPECT_EQ(prompt.requests().size(), 1U);
}

TEST_F(FewDescriptors, ATaskGetsAllItsServersOrWaitsForThemWithNoneStarted) {
  using enum McpRequest::Action;
  ASSERT_EQ(shares_.mcp_servers, 1U);
  Pending& first = start(of_server(kList, "a", "1"));
  Pending& other = start(of_server(kList, "b", "1"));
  Pending& second = start(of_server(kList, "a", "2"));
  run_until([&] { return !first.log.empty() && !second.log.empty(); });
  EXPECT_FALSE(std::filesystem::exists(folder_ / "b1"));

  operators_->kill(first.id);
  operators_->kill(second.id);
  EXPECT_EQ(verdict(run(of_server(kClose, "a", ""))), "succeeded");
  run_until([&] { return !other.log.empty(); });
}

}  // namespace
}  // namespace perdure
