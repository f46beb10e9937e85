#include <fmt/core.h>

#include "tests/scheduler/http_fixture.hpp"

namespace perdure {
namespace {

using HttpRequests = HttpFixture;

std::string wire_post(std::string_view path, std::size_t size, std::string_view headers = "") {
  return fmt::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n", path, size, headers);
}

TEST_F(HttpRequests, ArriveDecoded) {
  serve();
  const WireResponse response = tcp().ask(
      "PUT /a%2Fb/settle[T+17]/%C3%A9/?x=1+2%2B&&flag&x=a=b HTTP/1.1\r\nauthorization: bEARER  t0k\r\n"
      "Content-Length: 2\r\n\r\n{}");
  EXPECT_EQ(response.status, 200);
  EXPECT_TRUE(contains(response.head, "\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"));
  const ApiRequest request = handled().at(0);
  EXPECT_EQ(request.method, "PUT");
  EXPECT_EQ(request.path, (std::vector<std::string>{"a/b", "settle[T+17]", "é", ""}));
  EXPECT_EQ(request.query, (StringPairs{{"x", "1 2+"}, {"flag", ""}, {"x", "a=b"}}));
  EXPECT_EQ(request.bearer_token, "t0k");
  EXPECT_EQ(request.body, "{}");
  EXPECT_FALSE(request.local_user);
  EXPECT_EQ(tcp().ask("GET http://localhost:1/whole?a=/b HTTP/1.1\r\n\r\n").body, "whole");
}

TEST_F(HttpRequests, PipelinedOnesAreAnsweredInOrderAlsoAfterTheClientStopsSending) {
  serve();
  WirePeer peer = tcp();
  peer.send(fmt::format("{}GET /private HTTP/1.1\r\n\r\n{}abc\r\n{}", kHold, wire_post("/echo", 3), kPing));
  ::shutdown(peer.descriptor(), SHUT_WR);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  EXPECT_EQ(tcp().ask(kPing).status, 200);
  EXPECT_EQ(handled().size(), 2);
  on_loop([&] {
    held[0]->send({.body = "late"});
    held[0]->send({.body = "twice"});
  });
  EXPECT_EQ(peer.response().body, "late");
  EXPECT_EQ(peer.response().status, 401);
  EXPECT_EQ(peer.response().body, "abc");
  EXPECT_EQ(peer.response().body, "ping");
  EXPECT_EQ(peer.read_to_end(), "");
}

TEST_F(HttpRequests, APipelineLongerThanTheReadBufferIsServedWhole) {
  serve();
  WirePeer peer = local();
  std::string requests;
  for (int i = 0; i < 3000; ++i) requests += fmt::format("GET /{} HTTP/1.1\r\nA: {:40}\r\n\r\n", i, i);
  const std::jthread sender([&] { peer.send(requests); });
  for (int i = 0; i < 3000; ++i) ASSERT_EQ(peer.response().body, std::to_string(i));
}

TEST_F(HttpRequests, HeadGetsTheHeadersOfGet) {
  serve();
  WirePeer peer = local();
  peer.send("HEAD /ping HTTP/1.1\r\nConnection: close\r\n\r\n");
  EXPECT_TRUE(contains(peer.read_through("\r\n\r\n"), "Content-Length: 4\r\n"));
  EXPECT_EQ(peer.read_to_end(), "");
  EXPECT_EQ(handled().at(0).method, "GET");
}

TEST_F(HttpRequests, OldClientsKeepTheirConnectionOnlyIfTheyAsk) {
  serve();
  WirePeer peer = tcp();
  EXPECT_TRUE(
      contains(peer.ask("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").head, "Connection: keep-alive"));
  EXPECT_TRUE(contains(peer.ask("GET / HTTP/1.0\r\n\r\n").head, "Connection: close"));
  EXPECT_EQ(peer.read_to_end(), "");
  EXPECT_TRUE(handled().at(0).path.empty());
}

TEST_F(HttpRequests, ABodyIsInvitedOnlyAfterScreening) {
  serve();
  WirePeer peer = tcp();
  EXPECT_EQ(peer.ask(wire_post("/echo", 2, "Expect: 100-continue\r\n")).status, 100);
  EXPECT_EQ(peer.ask("hi").body, "hi");
  EXPECT_EQ(peer.ask(wire_post("/private", kPing.size(), "Expect: 100-continue\r\n")).status, 401);
  peer.send(kPing);  // The refused body must not be taken for a request.
  EXPECT_EQ(peer.read_to_end(), "");
  EXPECT_EQ(handled().size(), 1);
}

TEST_F(HttpRequests, ChunkedBodiesAreReadHoweverTheyAreSplit) {
  serve();
  const std::string head = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::pair<std::string, std::string> cases[] = {
      {"3;x=y\r\nabc\r\n1\r\nd\r\n0\r\nAuthorization: Bearer late\r\n\r\n", "abcd"},
      {"1\r\na\r\n0\r\n\r\n", "a"},
      {"0\r\n\r\n", ""}};
  WirePeer peer = local();
  WirePeer other = local();
  for (const auto& [chunks, body] : cases) {
    EXPECT_EQ(peer.ask(head + chunks).body, body);
    for (const char byte : head + chunks) {
      peer.send({&byte, 1});
      other.ask(kPing);  // Gives the server a turn in which to read the byte.
    }
    const WireResponse response = peer.response();
    EXPECT_EQ(response.status, 200);
    EXPECT_EQ(response.body, body);
  }
  EXPECT_EQ(handled().at(0).bearer_token, "");
}

TEST_F(HttpRequests, MalformedOnesGetATypedRefusal) {
  serve();
  for (const char* request : {
           "\x01\x02 nonsense\r\n\r\n",
           "GET / HTTP/2.0\r\n\r\n",
           "GET / HTTP/1.1\n\n",
           "GET ping HTTP/1.1\r\n\r\n",
           "GET /%4 HTTP/1.1\r\n\r\n",
           "GET /%-1 HTTP/1.1\r\n\r\n",
           "GET /?a=% HTTP/1.1\r\n\r\n",
           "GET /%C3 HTTP/1.1\r\n\r\n",
           "GET /?\xff=1 HTTP/1.1\r\n\r\n",
           "GET / HTTP/1.1\r\nNo colon\r\n\r\n",
           "GET / HTTP/1.1\r\nAuthorization: Bearer a\r\nAuthorization: Bearer b\r\n\r\n",
           "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
           "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
           "POST / HTTP/1.1\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           "POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
           "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n\r\n",
       }) {
    SCOPED_TRACE(request);
    WirePeer peer = tcp();
    const WireResponse response = peer.ask(request);
    ASSERT_EQ(response.status, 400);
    EXPECT_EQ(response.error_type(), "UsageError");
    EXPECT_EQ(peer.read_to_end(), "");
  }
  WirePeer cut_short = tcp();
  cut_short.send(wire_post("/echo", 5) + "ab");
  ::shutdown(cut_short.descriptor(), SHUT_WR);
  EXPECT_EQ(cut_short.response().status, 400);
  EXPECT_TRUE(handled().empty());
}

TEST_F(HttpRequests, TheHeadMayHaveSixteenKibibytes) {
  serve();
  const auto padded = [](std::string_view before, std::size_t size, std::string_view after) {
    return fmt::format("{}{}{}", before, std::string(size - before.size() - after.size(), 'a'), after);
  };
  const std::pair<std::string, int> cases[] = {
      {padded("GET / HTTP/1.1\r\nA: ", 16384, "\r\n\r\n"), 200},
      {padded("GET / HTTP/1.1\r\nA: ", 16385, "\r\n\r\n"), 431},
      {padded("GET /", 16384, " HTTP/1.1\r\n\r\n"), 200},
      {padded("GET /", 500'000, " HTTP/1.1\r\n\r\n"), 414},
      {padded("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;", 20'000, ""), 431}};
  for (const auto& [request, status] : cases) {
    const WireResponse response = tcp().ask(request);
    ASSERT_EQ(response.status, status);
    EXPECT_TRUE(status == 200 || response.error_type() == "PayloadTooLargeError");
  }
}

TEST_F(HttpRequests, TheBodyMayHaveAPayloadAndItsEnvelope) {
  serve();
  const std::string most(33 * Limits::kMiB, 'a');
  EXPECT_TRUE(tcp().ask(wire_post("/echo", most.size()) + most).body == most);
  const std::string too_much = wire_post("/echo", most.size() + 1);
  EXPECT_EQ(tcp().ask(too_much).error_type(), "PayloadTooLargeError");
  // A client that reads only after it has sent everything still gets the refusal.
  EXPECT_EQ(tcp().ask(too_much + most + "a").status, 413);
}

TEST_F(HttpRequests, ChunksCountTowardsTheLimitTogether) {
  limits.body_bytes = 4;
  serve();
  const std::string start = "POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n";
  EXPECT_EQ(tcp().ask(start + "2\r\ncd\r\n0\r\n\r\n").body, "abcd");
  EXPECT_EQ(tcp().ask(start + "3\r\ncde\r\n0\r\n\r\n").status, 413);
}

TEST_F(HttpRequests, TextInAResponseHeaderStaysOnItsLine) {
  serve();
  WirePeer peer = local();
  peer.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  on_loop([&] { held[0]->send({.status = 204, .body = "x", .headers = {{"Location", "a\r\nB: c"}}}); });
  EXPECT_TRUE(contains(peer.response().head, "\r\nLocation: a  B: c\r\n"));
  EXPECT_TRUE(peer.ask(kPing).head.starts_with("HTTP/1.1 200 OK\r\n"));
}

TEST_F(HttpRequests, AnsweringAfterTheClientOrTheServerHasGoneIsHarmless) {
  serve();
  for (int i = 0; i < 3; ++i) local().send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 3; }));
  on_loop([&] { held[0]->send({.body = std::string(Limits::kMiB, 'a')}); });
  EXPECT_EQ(local().ask(kPing).status, 200);
  on_loop([&] {
    server.reset();
    held[1]->send({});
    EXPECT_FALSE(held[2]->open_stream([&] { ++streams_closed; })->is_open());
    EXPECT_EQ(streams_closed, 0);
  });
  EXPECT_TRUE(eventually([&] { return streams_closed == 1; }));
}

}  // namespace
}  // namespace perdure
