#include <fmt/core.h>

#include <set>

#include "operators/http/pool.hpp"
#include "tests/operators/live_fixture.hpp"
#include "tests/operators/loopback_server.hpp"

namespace perdure {
namespace {

class HttpCalls : public LiveFixture {
 protected:
  ToolCall request(std::string method, std::string url, std::optional<Pieces> body = {}) const {
    return {.dag = dag_,
            .target = HttpTarget{std::move(method), {text_piece(std::move(url))}, {}, std::move(body)}};
  }
  ToolCall post(std::string url) const { return request("POST", std::move(url), Pieces{text_piece("{}")}); }
  static HttpTarget& target_of(ToolCall& call) { return std::get<HttpTarget>(call.target); }

  // A zlib stream of that many zero bytes, in one block with the fixed codes.
  static std::string deflated_zeros(std::size_t count) {
    std::string bits = "11000110000";
    std::size_t left = count - 1;
    for (; left >= 258; left -= 258) bits += "1100010100000";
    for (; left > 0; --left) bits += "00110000";
    bits += "0000000";
    std::string bytes((bits.size() + 7) / 8, '\0');
    for (std::size_t i = 0; i < bits.size(); ++i) {
      bytes[i / 8] = static_cast<char>(bytes[i / 8] | ((bits[i] - '0') << (i % 8)));
    }
    const std::size_t sum = count % 65521;
    return "\x78\x01" + bytes + std::string{static_cast<char>(sum >> 8U), static_cast<char>(sum), 0, 1};
  }

  const LoopbackServer::Reply ok_ = LoopbackServer::reply(200, "ok");
};

TEST_F(HttpCalls, MoreThanOnePoolHoldsAreEachSentOnceAndTheirConnectionsAreKept) {
  constexpr std::size_t kCalls = (3 * HttpPool::kTransfers) + 1;
  const LoopbackServer server({ok_});
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < kCalls; ++i) start(post(server.url(fmt::format("/{}", pending_.size()))));
    for (Pending& pending : pending_) ASSERT_EQ(wait(pending).output, "ok");
  }
  std::set<std::string> heads;
  std::set<std::size_t> connections;
  for (const auto& received : server.requests()) {
    heads.insert(received.head);
    connections.insert(received.connection);
  }
  EXPECT_EQ(server.requests().size(), 2 * kCalls);
  EXPECT_EQ(heads.size(), 2 * kCalls);
  EXPECT_LT(connections.size(), 2 * kCalls);
}

TEST_F(HttpCalls, SendExactlyWhatWasAskedFor) {
  const LoopbackServer server({ok_});
  const std::string large(2 * Limits::kMiB, 'x');
  ToolCall call = request("PUT", server.url("/a/../b?t="),
                          Pieces{{PieceKind::kSecretInJson, "TOKEN"}, text_piece(large)});
  target_of(call).url.push_back({PieceKind::kSecretInUrl, "TOKEN"});
  target_of(call).headers = {
      {"X-Key", {secret_piece("TOKEN")}}, {"X-Empty", {}}, {"Content-Type", {text_piece("a/b")}}};
  call.idempotency_key = "k1";
  EXPECT_EQ(run(call).output, "ok");
  const auto got = server.requests().at(0);
  for (const char* line :
       {"PUT /a/../b?t=s3cr3t%20%22to%2Fken%22 HTTP/1.1\r\n", "X-Key: s3cr3t \"to/ken\"\r\n", "X-Empty:\r\n",
        "Content-Type: a/b\r\n", "Idempotency-Key: k1\r\n"}) {
    EXPECT_TRUE(contains(got.head, line));
  }
  EXPECT_FALSE(contains(got.head, "Expect"));
  EXPECT_TRUE(got.body == R"(s3cr3t \"to/ken\")" + large);
}

TEST_F(HttpCalls, ShareAConnectionAndNothingElse) {
  const LoopbackServer server({ok_, {"HTTP/1.1 200 X\r\nContent-Length: 2\r\n\r\n"}, ok_});
  ToolCall first = post(server.url());
  first.idempotency_key = "k1";
  run(first);
  EXPECT_EQ(verdict(run(request("HEAD", server.url()))), "succeeded");
  for (const std::string method : {"GET", "POST", "DELETE"}) {
    EXPECT_EQ(run(request(method, server.url())).output, "ok");
    const auto got = server.requests().back();
    EXPECT_TRUE(got.head.starts_with(method + " / "));
    EXPECT_FALSE(contains(got.head, "k1") || contains(got.head, "Content-Type"));
    EXPECT_EQ(got.body, "");
    EXPECT_EQ(got.connection, 0U);
  }
}

TEST_F(HttpCalls, AreNotResentWhenAReusedConnectionCloses) {
  const LoopbackServer server({ok_, {.hang_up = true}, ok_});
  run(post(server.url()));
  EXPECT_EQ(verdict(run(post(server.url()))), "unknown transient ConnectionError");
  ASSERT_EQ(server.requests().size(), 2U);
  EXPECT_EQ(server.requests()[1].connection, 0U);
  EXPECT_EQ(run(post(server.url())).output, "ok");
}

TEST_F(HttpCalls, AreJudgedByTheirStatus) {
  const std::vector<std::pair<int, std::string>> cases = {
      {302, "unknown transient"}, {307, "refused transient"}, {400, "refused transient"},
      {401, "refused permanent"}, {403, "refused permanent"}, {409, "objected transient"},
      {500, "unknown transient"}, {502, "unknown transient"}, {503, "refused transient"},
      {504, "unknown transient"}};
  for (const auto& [status, expected] : cases) {
    const LoopbackServer server({LoopbackServer::reply(status, "why", "Location: /b\r\nRETRY-after: 7\r\n")});
    const ToolReply reply = run(post(server.url("/a")));
    EXPECT_EQ(verdict(reply), expected + " HttpStatusError");
    EXPECT_TRUE(contains(reply.failure.message, fmt::format("POST {}: status {}", server.url("/a"), status)));
    EXPECT_EQ(reply.output, "why");
    EXPECT_EQ(reply.failure.retry_after, std::chrono::seconds(7));
    EXPECT_EQ(server.requests().size(), 1U);
  }
}

TEST_F(HttpCalls, ThatNeverLeftAreToldApart) {
  const RefusingPort refusing;
  const SilentPort silent;
  EXPECT_EQ(verdict(run(post(refusing.url()))), "not_sent transient ConnectionError");
  ToolCall handshake = post(silent.https_url());
  handshake.timeout = std::chrono::milliseconds(50);
  EXPECT_EQ(verdict(run(handshake)), "not_sent transient ConnectionError");
  for (const std::string& url : {"file://" + folder_.string(), refusing.url().substr(7), refusing.url("/a b"),
                                 refusing.url(std::string("/\0", 2)), std::string("http://")}) {
    EXPECT_EQ(verdict(run(post(url))), "not_sent permanent ConfigurationError") << url;
  }
  const LoopbackServer server({ok_});
  ToolCall call = post(server.url());
  target_of(call).headers = {{"X-Key", {secret_piece("TOKEN")}}};
  set_variable("TOKEN", "abcd\r\nX-Admin: yes");
  const ToolReply reply = run(call);
  EXPECT_EQ(verdict(reply), "not_sent permanent ConfigurationError");
  EXPECT_TRUE(contains(reply.failure.message, "TOKEN holds a line break"));
  EXPECT_TRUE(server.requests().empty());
}

TEST_F(HttpCalls, WithoutAWholeReplyAreUnknown) {
  const LoopbackServer server({{"HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\nhalf", true}, {}},
                              [this] { loop_.stop(); });
  EXPECT_EQ(verdict(run(post(server.url()))), "unknown transient ConnectionError");

  Pending& killed = start(post(server.url()));
  run_until([&] { return server.requests().size() == 2; });
  operators_->kill(killed.id);
  EXPECT_EQ(verdict(wait(killed)), "unknown transient WorkerLostError");

  ToolCall slow = post(server.url());
  slow.timeout = std::chrono::milliseconds(500);
  EXPECT_EQ(verdict(run(slow)), "unknown transient TimeoutError");

  Pending& early = start(post(server.url()));
  operators_->kill(early.id);
  EXPECT_EQ(verdict(wait(early)), "not_sent transient WorkerLostError");
  EXPECT_EQ(server.requests().size(), 3U);
}

TEST_F(HttpCalls, DoNotLeaveOnceSendingIsForbiddenThoughTheyHadStarted) {
  const LoopbackServer server({ok_});
  bool allowed = true;
  loop_.send_only_while([&] { return allowed; });
  for (const char* connection : {"new", "kept"}) {
    Pending& held = start(post(server.url("/held")));
    allowed = false;
    EXPECT_EQ(verdict(wait(held)), "not_sent transient ConnectionError") << connection;
    allowed = true;
    EXPECT_EQ(run(post(server.url())).output, "ok") << connection;
  }
  EXPECT_EQ(server.requests().size(), 2U);
}

TEST_F(HttpCalls, AreLimitedByTheDecodedSizeOfTheReply) {
  const auto zeros = [](std::size_t count) {
    return LoopbackServer::reply(200, deflated_zeros(count), "Content-Encoding: deflate\r\n");
  };
  const LoopbackServer server({zeros(Limits::kPayloadBytes), zeros(Limits::kPayloadBytes + 1)});
  ToolCall call = post(server.url());
  EXPECT_EQ(run(call).output.size(), Limits::kPayloadBytes);
  EXPECT_EQ(verdict(run(call)), "unknown permanent PayloadTooLargeError");
  call.keep_output = false;
  const ToolReply dropped = run(call);
  EXPECT_EQ(verdict(dropped) + dropped.output, "succeeded");
}

TEST_F(HttpCalls, ShowNoSecretInAnyMessage) {
  const std::string padding(995, '.');  // The message is cut inside the secret.
  const LoopbackServer server({LoopbackServer::reply(400, padding + kToken)});
  set_variable("HOOK", server.url("/private"));
  ToolCall call = post("");
  target_of(call).url = {secret_piece("HOOK")};
  const ToolReply reply = run(call);
  EXPECT_EQ(reply.output, padding + "***[masked:TOKEN]");
  EXPECT_EQ(reply.failure.message, "POST {{ secrets.HOOK }}: status 400: " + padding + "***[m...");

  const RefusingPort refusing;
  set_variable("HOOK", refusing.url("/private"));
  EXPECT_FALSE(contains(run(call).failure.message, "127.0.0.1"));
}

TEST_F(HttpCalls, FollowTheProxyVariablesAsTheyChange) {
  const LoopbackServer origin({LoopbackServer::reply(200, "direct")});
  const LoopbackServer proxy({LoopbackServer::reply(200, "proxied")});
  EXPECT_EQ(run(post(origin.url("/x"))).output, "direct");
  set_variable("http_proxy", proxy.url());
  EXPECT_EQ(run(post(origin.url("/x"))).output, "proxied");
  EXPECT_TRUE(contains(proxy.requests().at(0).head, "POST " + origin.url("/x")));
  set_variable("NO_PROXY", "127.0.0.1");
  EXPECT_EQ(run(post(origin.url("/x"))).output, "direct");
}

TEST_F(HttpCalls, RunInParallel) {
  const LoopbackServer server({{}, ok_}, [this] { loop_.stop(); });
  const Pending& stuck = start(post(server.url()));
  run_until([&] { return server.requests().size() == 1; });
  for (int i = 0; i < 50; ++i) start(post(server.url()));
  for (std::size_t i = 1; i < pending_.size(); ++i) EXPECT_EQ(wait(pending_[i]).output, "ok");
  EXPECT_FALSE(stuck.reply);
  EXPECT_EQ(server.requests().size(), 51U);
}

}  // namespace
}  // namespace perdure
