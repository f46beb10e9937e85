#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "operators/asio_loop.hpp"
#include "scheduler/http/client.hpp"
#include "scheduler/http/local_socket.hpp"
#include "scheduler/http/server.hpp"
#include "tests/support/values.hpp"

namespace perdure {

// Only a failing test waits this long.
inline constexpr std::chrono::seconds kWirePatience{20};

struct WireResponse {
  int status = 0;  // 0 if the connection ended first.
  std::string head;
  std::string body;

  std::string error_type() const { return std::string(json_text(json_of(body).at("error"), "type")); }
};

// A client that sends exactly the bytes it is given.
class WirePeer {
 public:
  explicit WirePeer(Descriptor socket) : socket_(std::move(socket)) {
    const timeval wait{.tv_sec = kWirePatience.count()};
    setsockopt(descriptor(), SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
    setsockopt(descriptor(), SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
  }

  int descriptor() const { return socket_.number(); }
  void close() { socket_.close(); }

  bool connect_to(const std::string& url) const {
    const auto port = static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return ::connect(descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  bool send(std::string_view bytes) const {
    return ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  bool has_input(int millis = 0) const {
    pollfd input{.fd = descriptor(), .events = POLLIN};
    return ::poll(&input, 1, millis) > 0;
  }

  // Up to and including the marker, or "" if the connection ends first.
  std::string read_through(std::string_view marker) {
    while (unread_.find(marker) == std::string::npos) {
      if (!receive()) return "";
    }
    return take(unread_.find(marker) + marker.size());
  }

  std::string read_to_end() {
    while (receive()) {
    }
    return take(unread_.size());
  }

  WireResponse response() {
    WireResponse got{.head = read_through("\r\n\r\n")};
    if (got.head.empty()) return got;
    got.status = std::stoi(got.head.substr(9, 3));
    const std::size_t field = got.head.find("Content-Length: ");
    const std::size_t size = field == std::string::npos ? 0 : std::stoul(got.head.substr(field + 16));
    while (unread_.size() < size && receive()) {
    }
    got.body = take(size);
    return got;
  }

  WireResponse ask(std::string_view request) {
    EXPECT_TRUE(send(request));
    return response();
  }

 private:
  bool receive() {
    std::string piece(65536, '\0');
    const ssize_t got = ::recv(descriptor(), piece.data(), piece.size(), 0);
    if (got < 0 && errno == EAGAIN) ADD_FAILURE() << "the server neither answered nor closed";
    if (got > 0) unread_.append(piece, 0, static_cast<std::size_t>(got));
    return got > 0;
  }

  std::string take(std::size_t size) {
    std::string taken = unread_.substr(0, size);
    unread_.erase(0, size);
    return taken;
  }

  Descriptor socket_;
  std::string unread_;
};

// Sets a variable of this process for a while.
class WireVariable {
 public:
  WireVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  WireVariable(const WireVariable&) = delete;
  WireVariable& operator=(const WireVariable&) = delete;
  ~WireVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// A real server on a thread of its own. The first segment of a path says what the handler does: "private" is
// screened out, "hold" is left to the test, "drop" gets no answer, "events" opens a stream, "echo" returns
// the body, and any other returns its own name.
class HttpFixture : public testing::Test, public RequestHandler {
 public:
  static constexpr std::string_view kPing = "GET /ping HTTP/1.1\r\n\r\n";
  static constexpr std::string_view kHold = "GET /hold HTTP/1.1\r\n\r\n";
  static constexpr std::string_view kEvents = "GET /events HTTP/1.1\r\n\r\n";
  static constexpr Duration kSoon = std::chrono::milliseconds(50);
  static constexpr Duration kNever = std::chrono::hours(1);

  HttpFixture() {
    PERDURE_CHECK(mkdtemp(folder.data()) != nullptr);
    socket_path = folder + "/api.sock";
    limits.head_time = limits.stall_time = limits.idle_time = limits.linger_time = kNever;
    limits.heartbeat_time = limits.shut_down_time = kNever;
  }
  HttpFixture(const HttpFixture&) = delete;
  HttpFixture& operator=(const HttpFixture&) = delete;

  ~HttpFixture() override {
    loop.stop();
    thread_.join();
    std::filesystem::remove_all(folder);
  }

  void serve(const std::optional<TlsFiles>& tls = std::nullopt) {
    on_loop([&] {
      server.reset();
      server = make_http_server(loop, *this, limits);
      ASSERT_TRUE(server->listen_local(socket_path));
      url = *server->listen_tcp("127.0.0.1:0", tls);
    });
  }

  void on_loop(const std::function<void()>& job) {
    const auto done = std::make_shared<std::promise<void>>();
    loop.post([&job, done] {
      job();
      done->set_value();
    });
    done->get_future().wait();
  }

  // Whether the condition, checked on the loop, comes to hold.
  bool eventually(const std::function<bool()>& condition) {
    const auto end = std::chrono::steady_clock::now() + kWirePatience;
    bool holds = false;
    while (!holds && std::chrono::steady_clock::now() < end) on_loop([&] { holds = condition(); });
    return holds;
  }

  WirePeer local() const {
    WirePeer peer(Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
    SocketShortcut shortcut(socket_path);
    sockaddr_un address{.sun_family = AF_UNIX};
    shortcut.find()->copy(address.sun_path, sizeof address.sun_path - 1);
    EXPECT_EQ(::connect(peer.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    return peer;
  }

  WirePeer tcp() const {
    WirePeer peer(Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
    EXPECT_TRUE(peer.connect_to(url));
    return peer;
  }

  std::vector<ApiRequest> handled() {
    std::vector<ApiRequest> copy;
    on_loop([&] { copy = handled_; });
    return copy;
  }

  std::optional<ApiResponse> screen(const ApiRequest& head) override {
    ++screened;
    if (head.path.empty() || head.path[0] != "private") return std::nullopt;
    return error_response(401, {"UnauthorizedError", "send a token"});
  }

  void handle(ApiRequest request, std::shared_ptr<Responder> responder) override {
    const std::string verb = request.path.empty() ? "" : request.path[0];
    handled_.push_back(std::move(request));
    if (verb == "hold") {
      held.push_back(std::move(responder));
    } else if (verb == "events") {
      streams.push_back(responder->open_stream([this] { ++streams_closed; }));
    } else if (verb != "drop") {
      responder->send({.body = verb == "echo" ? handled_.back().body : verb});
    }
  }

  std::string folder = std::filesystem::temp_directory_path() / "perdure-http-XXXXXX";
  std::string socket_path;
  std::string url;
  HttpLimits limits;
  std::atomic<int> screened = 0;
  std::atomic<int> streams_closed = 0;
  AsioLoop loop;
  // These are used on the loop.
  std::unique_ptr<HttpServer> server;
  std::vector<std::shared_ptr<Responder>> held;
  std::vector<std::shared_ptr<EventStream>> streams;

 private:
  std::vector<ApiRequest> handled_;
  std::thread thread_{[this] { loop.run(); }};
};

}  // namespace perdure
