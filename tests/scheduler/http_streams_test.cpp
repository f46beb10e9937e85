#include "tests/scheduler/http_fixture.hpp"

namespace perdure {
namespace {

using HttpStreams = HttpFixture;

TEST_F(HttpStreams, EventsOfOneJobLeaveTogetherAndBeforeTheEnd) {
  serve();
  WirePeer peer = tcp();
  EXPECT_TRUE(contains(peer.ask(kEvents).head, "Content-Type: text/event-stream\r\n"));
  on_loop([&] {
    streams[0]->send("a", "1");
    streams[0]->send("b", "[\n]");
  });
  EXPECT_EQ(peer.read_through("\n\n\r\n"), "26\r\nevent: a\ndata: 1\n\nevent: b\ndata: [ ]\n\n\r\n");
  on_loop([&] {
    streams[0]->send("c", "3");
    streams[0]->close();
    streams[0]->close();
    streams[0]->send("d", "4");
    EXPECT_FALSE(streams[0]->is_open());
    EXPECT_EQ(streams_closed, 0);
  });
  EXPECT_EQ(peer.read_to_end(), "12\r\nevent: c\ndata: 3\n\n\r\n0\r\n\r\n");
  on_loop([] {});
  EXPECT_EQ(streams_closed, 1);
}

TEST_F(HttpStreams, AQuietOneGetsComments) {
  limits.heartbeat_time = kSoon;
  serve();
  WirePeer peer = tcp();
  EXPECT_EQ(peer.ask("GET /events HTTP/1.0\r\n\r\n").status, 200);
  EXPECT_EQ(peer.read_through(":\n\n:\n\n"), ":\n\n:\n\n");
}

TEST_F(HttpStreams, TheClientsLeavingIsNoticedWithoutAWrite) {
  serve();
  EXPECT_EQ(tcp().ask(kEvents).status, 200);
  EXPECT_EQ(local().ask(kEvents).status, 200);
  EXPECT_TRUE(eventually([&] { return streams_closed == 2 && !streams[0]->is_open(); }));
}

TEST_F(HttpStreams, HeadEndsAtOnce) {
  serve();
  WirePeer peer = tcp();
  EXPECT_EQ(peer.ask("HEAD /events HTTP/1.1\r\n\r\n").status, 200);
  EXPECT_EQ(peer.read_to_end(), "");
  EXPECT_TRUE(eventually([&] { return streams_closed == 1; }));
}

TEST_F(HttpStreams, AClientSixteenMebibytesBehindIsDropped) {
  serve();
  WirePeer peer = local();
  EXPECT_EQ(peer.ask(kEvents).status, 200);
  on_loop([] {});  // The head is no longer counted as unsent.
  const std::string data(Limits::kMiB - std::string_view("event: a\ndata: \n\n").size(), '1');
  on_loop([&] {
    for (int i = 0; i < 16; ++i) streams[0]->send("a", data);
    EXPECT_TRUE(streams[0]->is_open());
    streams[0]->send("a", "1");
    EXPECT_FALSE(streams[0]->is_open());
  });
  EXPECT_TRUE(eventually([&] { return streams_closed == 1; }));
}

TEST_F(HttpStreams, TheReaderGivesEachEventInOrderAndThenTheEnd) {
  limits.heartbeat_time = std::chrono::milliseconds(1);
  limits.stream_queue_bytes = Limits::kMiB;
  serve();
  const auto reader =
      *make_api_client({.socket_path = socket_path})->open_stream({.method = "GET", .path = {"events"}});
  std::string data;
  EXPECT_EQ(reader->next(data, std::chrono::milliseconds(20)), EventReader::Got::kNothingYet);
  const std::string larger_than_the_queue(2 * Limits::kMiB, '7');
  on_loop([&] { streams.at(0)->send("big", larger_than_the_queue); });
  ASSERT_EQ(reader->next(data, kWirePatience), EventReader::Got::kEvent);
  EXPECT_TRUE(data == larger_than_the_queue);
  on_loop([&] {
    for (int i = 0; i < 5000; ++i) streams[0]->send("n", std::to_string(i));
    streams[0]->close();
  });
  for (int i = 0; i < 5000; ++i) {
    ASSERT_EQ(reader->next(data, kWirePatience), EventReader::Got::kEvent);
    ASSERT_EQ(data, std::to_string(i));
  }
  EXPECT_EQ(reader->next(data, kWirePatience), EventReader::Got::kEnd);
}

TEST_F(HttpStreams, AnEventThatWasCutOffIsNotGivenOut) {
  serve();
  const auto client = make_api_client({.socket_path = socket_path});
  const auto reader = *client->open_stream({.method = "GET", .path = {"events"}});
  on_loop([&] { streams.at(0)->send("big", std::string(8 * Limits::kMiB, '7')); });
  EXPECT_EQ(client->call({.method = "GET"})->status, 200);
  on_loop([&] { server.reset(); });
  std::string data;
  EXPECT_EQ(reader->next(data, kWirePatience), EventReader::Got::kEnd);
}

TEST_F(HttpStreams, ARefusalIsTheServersError) {
  serve();
  const auto client = make_api_client({.url = url});
  EXPECT_EQ(client->open_stream({.method = "GET", .path = {"private"}}).error(),
            (Error{"UnauthorizedError", "send a token"}));
  EXPECT_EQ(client->open_stream({.method = "GET", .path = {"ping"}}).error().type, "HttpStatusError");
  on_loop([&] { server.reset(); });
  EXPECT_EQ(client->open_stream({.method = "GET", .path = {"events"}}).error().type, "ConnectionError");
}

}  // namespace
}  // namespace perdure
