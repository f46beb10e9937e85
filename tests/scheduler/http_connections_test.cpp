#include <fcntl.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <sys/resource.h>

#include <fstream>

#include "tests/scheduler/http_fixture.hpp"

namespace perdure {
namespace {

using HttpConnections = HttpFixture;
using HttpListening = HttpFixture;

// While it lasts, the process can open no descriptor.
class DescriptorFamine {
 public:
  DescriptorFamine() {
    getrlimit(RLIMIT_NOFILE, &plenty_);
    const int first_free = Descriptor(::socket(AF_UNIX, SOCK_STREAM, 0)).number();
    const rlimit none{static_cast<rlim_t>(first_free), plenty_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  DescriptorFamine(const DescriptorFamine&) = delete;
  DescriptorFamine& operator=(const DescriptorFamine&) = delete;
  ~DescriptorFamine() { setrlimit(RLIMIT_NOFILE, &plenty_); }

 private:
  rlimit plenty_{};
};

bool wire_hangs_up(const WirePeer& peer) {
  pollfd hang_up{.fd = peer.descriptor()};
  return ::poll(&hang_up, 1, static_cast<int>(kWirePatience.count() * 1000)) == 1;
}

TEST_F(HttpConnections, UnfinishedHeadersTimeOut) {
  limits.head_time = kSoon;
  serve();
  EXPECT_EQ(tcp().response().status, 408);
  WirePeer peer = tcp();
  peer.send("GET / HTTP/1.1\r\n");
  for (int i = 0; i < 2000 && !peer.has_input(5); ++i) peer.send("A:\r\n");
  ASSERT_TRUE(peer.has_input());
  EXPECT_EQ(peer.response().error_type(), "TimeoutError");
}

TEST_F(HttpConnections, BodiesThatStallOrTrickleTimeOutWhileOthersAreServed) {
  limits.stall_time = kSoon;
  serve();
  const std::string start = "POST /echo HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n";
  EXPECT_EQ(tcp().ask(start + std::string(Limits::kMiB, 'a')).status, 408);
  WirePeer peer = tcp();
  peer.send(start);
  for (int i = 0; i < 2000 && !peer.has_input(5); ++i) {
    peer.send("a");
    EXPECT_EQ(local().ask(kPing).status, 200);
  }
  ASSERT_TRUE(peer.has_input());
  EXPECT_EQ(peer.response().error_type(), "TimeoutError");
}

TEST_F(HttpConnections, ABodyThatKeepsPaceOutlastsTheStallTimeAndABusyLoop) {
  limits.stall_time = kSoon;
  limits.slowest_bytes_per_second = 1;
  serve();
  WirePeer peer = local();
  // Each byte is sent from the loop, which then stays away for longer than the stall time.
  std::function<void(int)> drip = [&](int left) {
    peer.send("a");
    std::this_thread::sleep_for(kSoon * 2);
    if (left > 1) loop.post([&drip, left] { drip(left - 1); });
  };
  on_loop([&] {
    peer.send("POST /echo HTTP/1.1\r\nContent-Length: 6\r\n\r\n");
    drip(6);
  });
  EXPECT_EQ(peer.response().body, "aaaaaa");
  on_loop([] {});
}

TEST_F(HttpConnections, IdleOnesCloseButASlowHandlerIsWaitedFor) {
  limits.idle_time = limits.stall_time = kSoon;
  serve();
  WirePeer waiting = tcp();
  waiting.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  WirePeer idle = tcp();
  EXPECT_EQ(idle.ask(kPing).status, 200);
  EXPECT_EQ(idle.read_to_end(), "");
  on_loop([&] { held[0]->send({}); });
  EXPECT_EQ(waiting.response().status, 200);
}

TEST_F(HttpConnections, AClientThatDoesNotReadOrDoesNotLeaveIsDropped) {
  limits.stall_time = limits.linger_time = kSoon;
  serve();
  WirePeer deaf = local();
  deaf.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  on_loop([&] { held[0]->send({.body = std::string(8 * Limits::kMiB, 'a')}); });
  ASSERT_TRUE(wire_hangs_up(deaf));
  EXPECT_LT(deaf.response().body.size(), 8 * Limits::kMiB);

  WirePeer refused = local();
  EXPECT_EQ(refused.ask("? \r\n\r\n").status, 400);
  EXPECT_TRUE(wire_hangs_up(refused));
}

TEST_F(HttpConnections, AtTheCapTheLongestWaitingMakesRoom) {
  limits.tcp_connections = 3;
  serve();
  WirePeer busy = tcp();
  busy.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  WirePeer recent = tcp();
  WirePeer stale = tcp();
  EXPECT_EQ(stale.ask(kPing).status, 200);
  EXPECT_EQ(recent.ask(kPing).status, 200);
  WirePeer newcomer = tcp();
  EXPECT_EQ(newcomer.ask(kPing).status, 200);
  EXPECT_EQ(stale.read_to_end(), "");
  EXPECT_EQ(recent.ask(kPing).status, 200);
  on_loop([&] { held[0]->send({}); });
  EXPECT_EQ(busy.response().status, 200);
}

TEST_F(HttpConnections, WhenAllAreBusyTcpIsRefusedAndTheSocketIsNot) {
  limits.tcp_connections = 1;
  serve();
  WirePeer busy = tcp();
  EXPECT_EQ(busy.ask(kEvents).status, 200);
  const WireResponse refusal = tcp().ask(kPing);
  ASSERT_EQ(refusal.status, 503);
  EXPECT_EQ(refusal.error_type(), "LimitExceededError");
  EXPECT_EQ(tcp().ask("GET /healthz HTTP/1.1\r\n\r\n").status, 200);
  EXPECT_EQ(local().ask(kPing).status, 200);
  EXPECT_EQ(streams_closed, 0);
}

TEST_F(HttpConnections, WaitsAndStreamsLeaveRoomForOtherRequests) {
  limits.tcp_connections = 4;
  serve();
  std::array followers{tcp(), tcp()};
  for (WirePeer& follower : followers) EXPECT_EQ(follower.ask(kEvents).status, 200);
  WirePeer waiter = tcp();
  waiter.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  on_loop([&] {
    EXPECT_TRUE(held[0]->can_wait());
    held[0]->end_if_client_leaves([] {});
  });

  WirePeer other = tcp();
  EXPECT_EQ(other.ask(kPing).status, 200);
  other.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 2; }));
  on_loop([&] {
    EXPECT_FALSE(held[1]->can_wait());
    held[1]->send({});
  });
  EXPECT_EQ(other.response().status, 200);
  EXPECT_EQ(other.ask(kEvents).error_type(), "LimitExceededError");
  EXPECT_TRUE(eventually([&] { return streams_closed == 1; }));

  on_loop([&] { held[0]->send({}); });
  EXPECT_EQ(tcp().ask(kEvents).status, 200);
}

TEST_F(HttpConnections, PastItsShareTheSocketKeepsClientsInTheBacklog) {
  limits.connections = 2;
  limits.accept_pause = kSoon;
  serve();
  WirePeer first = local();
  first.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  WirePeer second = local();
  second.send(kPing);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(tcp().ask(kPing).status, 200);
  EXPECT_FALSE(second.has_input());
  on_loop([&] { held.clear(); });
  EXPECT_EQ(second.response().status, 200);
}

TEST_F(HttpConnections, WithoutDescriptorsAcceptingPausesAndThenResumes) {
  for (const Duration pause : {kSoon, kNever}) {
    limits.accept_pause = pause;
    serve();
    WirePeer old = local();
    EXPECT_EQ(old.ask(kPing).status, 200);
    WirePeer late(Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
    const auto take_turns = [&] {
      for (int i = 0; i < 10; ++i) EXPECT_EQ(old.ask(kPing).status, 200);
    };
    {
      const DescriptorFamine famine;
      ASSERT_TRUE(late.connect_to(url) && late.send(kPing));
      take_turns();
    }
    take_turns();
    EXPECT_TRUE(pause == kNever ? !late.has_input() : late.response().status == 200);
  }
}

TEST_F(HttpConnections, NoSocketReachesAChildOrDelaysSmallWrites) {
  const auto count_sockets = [](const std::function<bool(int)>& counts) {
    int count = 0;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
      if (entry.is_socket() && counts(std::stoi(entry.path().filename()))) ++count;
    }
    return count;
  };
  const auto is_inherited = [](int socket) { return (fcntl(socket, F_GETFD) & FD_CLOEXEC) == 0; };
  const auto has_no_delay = [](int socket) {
    int on = 0;
    socklen_t size = sizeof on;
    return getsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, &size) == 0 && on != 0;
  };
  const int inherited = count_sockets(is_inherited);
  serve();
  const int prompt = count_sockets(has_no_delay);
  WirePeer near = local();
  WirePeer far = tcp();
  EXPECT_EQ(near.ask(kPing).status + far.ask(kPing).status, 400);
  EXPECT_EQ(count_sockets(is_inherited), inherited);
  EXPECT_EQ(count_sockets(has_no_delay), prompt + 1);
}

TEST_F(HttpConnections, ShuttingDownServesThoseWhoHaveConnectedUntilTheyLeave) {
  serve();
  WirePeer follower = local();
  EXPECT_EQ(follower.ask(kEvents).status, 200);
  std::optional<WirePeer> in_backlog;
  std::atomic<int> done = 0;
  on_loop([&] {
    in_backlog = local();
    server->shut_down([&] { ++done; });
  });
  EXPECT_FALSE(std::filesystem::exists(socket_path));
  EXPECT_EQ(follower.read_to_end(), "0\r\n\r\n");
  follower.close();
  EXPECT_EQ(in_backlog->ask(kPing).status, 200);
  EXPECT_EQ(in_backlog->ask(kPing).status, 200);
  EXPECT_EQ(done, 0);
  in_backlog.reset();
  EXPECT_TRUE(eventually([&] { return done == 1 && streams_closed == 1; }));
}

TEST_F(HttpConnections, ShuttingDownDoesNotWaitForEver) {
  limits.shut_down_time = kSoon;
  serve();
  WirePeer peer = tcp();
  peer.send(kHold);
  ASSERT_TRUE(eventually([&] { return held.size() == 1; }));
  bool done = false;
  on_loop([&] { server->shut_down([&] { done = true; }); });
  EXPECT_TRUE(eventually([&] { return done; }));
  EXPECT_EQ(peer.read_to_end(), "");
}

TEST_F(HttpListening, TheSocketIsTheOwnersAloneAtAPathOfAnyLength) {
  const passwd* user = getpwuid(geteuid());
  const std::string name = user != nullptr ? user->pw_name : std::to_string(geteuid());
  const std::string deep = folder + "/" + std::string(200, 'd');
  std::filesystem::create_directory(deep);
  const std::string longest_plain = (folder + "/" + std::string(107, 's')).substr(0, 107);
  for (const std::string& path : {longest_plain, longest_plain + "s", deep + "/" + std::string(200, 's')}) {
    socket_path = path;
    serve();
    using std::filesystem::perms;
    EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
    EXPECT_EQ(make_api_client({.socket_path = path})->call({.method = "GET", .path = {"a"}})->body, "a");
    EXPECT_EQ(handled().back().local_user, name);
  }
  on_loop([&] { server.reset(); });
  EXPECT_TRUE(std::filesystem::is_empty(deep));
}

TEST_F(HttpListening, ASocketIsReplacedAndNoOtherFileIs) {
  SocketFile earlier;
  const auto earlier_socket = earlier.listen(socket_path);
  ASSERT_TRUE(earlier_socket);
  serve();
  earlier.remove();
  EXPECT_EQ(local().ask(kPing).status, 200);

  std::ofstream(folder + "/notes") << "keep";
  on_loop([&] {
    EXPECT_TRUE(contains(server->listen_local(folder + "/notes").error().message, "not a socket"));
    EXPECT_TRUE(contains(server->listen_local(folder + "/no/s").error().message, "No such file"));
  });
  EXPECT_EQ(std::filesystem::file_size(folder + "/notes"), 4);
}

TEST_F(HttpListening, AddressesAreChecked) {
  serve();
  on_loop([&] {
    for (const char* address : {"", "8080", "localhost:", ":65536", ":-1", ":80x", "::1:80", "http://a:80"}) {
      EXPECT_EQ(server->listen_tcp(address, {}).error().type, "UsageError") << address;
    }
    EXPECT_TRUE(contains(server->listen_tcp(url.substr(7), {}).error().message, "already in use"));
    url = *server->listen_tcp(":0", {});
  });
  EXPECT_TRUE(url.starts_with("http://127.0.0.1:"));
  EXPECT_EQ(tcp().ask(kPing).status, 200);
}

}  // namespace
}  // namespace perdure
