#include "scheduler/http/server.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <unordered_map>
#include <vector>

#include "scheduler/http/connection.hpp"
#include "scheduler/http/local_socket.hpp"
#include "scheduler/http/tcp_socket.hpp"

namespace perdure {
namespace {

// The rest are for the store, child processes and the Unix socket.
std::size_t descriptors_for_tcp() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::size_t>(limit.rlim_cur / 4);
}

class SocketHttpServer final : public HttpServer {
 public:
  SocketHttpServer(AsioLoop& loop, RequestHandler& handler, const HttpLimits& limits)
      : host_{loop, handler, limits, [this](HttpConnection& connection) { forget(connection); }},
        stop_timer_(loop) {}
  SocketHttpServer(const SocketHttpServer&) = delete;
  SocketHttpServer& operator=(const SocketHttpServer&) = delete;

  ~SocketHttpServer() override {
    socket_files_.clear();
    stop_listening();
  }

  Result<void> listen_local(const std::string& path) override {
    PERDURE_ASSIGN(Descriptor socket, socket_files_.emplace_back().listen(path));
    watch(listeners_.emplace_back(host_.loop, std::move(socket), true, nullptr));
    return {};
  }

  Result<std::string> listen_tcp(const std::string& address, const std::optional<TlsFiles>& tls) override {
    TlsContext context;
    if (tls) {
      PERDURE_ASSIGN(context, load_tls_context(*tls));
    }
    PERDURE_ASSIGN(ListeningTcpSocket bound, listen_on_tcp(address));
    host_.limits.tcp_connections = std::min(host_.limits.tcp_connections, descriptors_for_tcp());
    watch(listeners_.emplace_back(host_.loop, std::move(bound.socket), false, std::move(context)));
    return (tls ? "https://" : "http://") + bound.authority;
  }

  void shut_down(std::function<void()> done) override {
    when_stopped_.push_back(std::move(done));
    if (!std::exchange(host_.stopping, true)) {
      socket_files_.clear();
      // Those in the backlog may have sent a request, and could not tell whether it was carried out.
      for (Listener& listener : listeners_) accept_up_to(SOMAXCONN, listener);
      stop_listening();
      for (const auto& connection : all_connections()) connection->end_stream();
      stop_timer_.start(host_.limits.shut_down_time, [this] {
        for (const auto& connection : all_connections()) connection->close();
      });
    }
    report_if_stopped();
  }

 private:
  struct Listener {
    Listener(AsioLoop& loop, Descriptor listening, bool local, TlsContext context)
        : socket(std::move(listening)), is_local(local), tls(std::move(context)), pause(loop) {}

    Descriptor socket;
    bool is_local;
    TlsContext tls;
    ScopedTimer pause;
  };

  using Connections = std::unordered_map<HttpConnection*, std::shared_ptr<HttpConnection>>;

  void watch(Listener& listener) {
    // Few at a time, so that a crowd of newcomers cannot evict one another before any has been read.
    host_.loop.watch(listener.socket.number(), AsioLoop::Readiness::kReadable,
                     [this, &listener](AsioLoop::Readiness) { accept_up_to(8, listener); });
  }

  void stop_listening() {
    for (const Listener& listener : listeners_) host_.loop.unwatch(listener.socket.number());
    listeners_.clear();
  }

  void accept_up_to(int count, Listener& listener) {
    for (int i = 0; i < count; ++i) {
      Descriptor socket(accept4(listener.socket.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket) {
        admit(std::move(socket), listener);
      } else if (!recover_from_accept(errno, listener)) {
        return;
      }
    }
  }

  // Whether to try again at once.
  bool recover_from_accept(int problem, Listener& listener) {
    if (problem == EINTR || problem == ECONNABORTED) return true;
    // Without a free descriptor accept() fails even if nobody is waiting.
    pollfd waiting{.fd = listener.socket.number(), .events = POLLIN};
    if (problem == EAGAIN || ::poll(&waiting, 1, 0) == 0) return false;
    if ((problem == EMFILE || problem == ENFILE) && evict_one()) return true;
    host_.loop.unwatch(listener.socket.number());
    listener.pause.start(host_.limits.accept_pause, [this, &listener] { watch(listener); });
    return false;
  }

  void admit(Descriptor socket, const Listener& listener) {
    HttpConnection::Peer peer;
    if (listener.is_local) peer = {local_peer_name(socket.number()), descent_of_peer(socket.number())};
    while (!listener.is_local && !peer.is_one_too_many && remote_.size() >= host_.limits.tcp_connections) {
      peer.is_one_too_many = !evict_one();
    }
    const auto connection = std::make_shared<HttpConnection>(
        host_, SocketChannel(std::move(socket), listener.tls), std::move(peer));
    (listener.is_local ? local_ : remote_).emplace(connection.get(), connection);
    connection->start();
  }

  bool evict_one() {
    HttpConnection* victim = nullptr;
    std::optional<HttpConnection::EvictionRank> least;
    for (const auto& [connection, owner] : remote_) {
      const auto rank = connection->eviction_rank();
      if (!rank || (least && *least <= *rank)) continue;
      least = rank;
      victim = connection;
    }
    if (victim != nullptr) victim->close();
    return victim != nullptr;
  }

  std::vector<std::shared_ptr<HttpConnection>> all_connections() const {
    std::vector<std::shared_ptr<HttpConnection>> all;
    for (const Connections* group : {&local_, &remote_}) {
      for (const auto& [connection, owner] : *group) all.push_back(owner);
    }
    return all;
  }

  void forget(HttpConnection& connection) {
    local_.erase(&connection);
    remote_.erase(&connection);
    report_if_stopped();
  }

  void report_if_stopped() {
    if (!listeners_.empty() || !local_.empty() || !remote_.empty()) return;
    stop_timer_.cancel();
    for (auto& done : std::exchange(when_stopped_, {})) {
      if (done) host_.loop.post(std::move(done));
    }
  }

  HttpConnection::Host host_;
  std::list<SocketFile> socket_files_;
  std::list<Listener> listeners_;
  Connections local_;
  Connections remote_;
  ScopedTimer stop_timer_;
  std::vector<std::function<void()>> when_stopped_;
};

}  // namespace

std::unique_ptr<HttpServer> make_http_server(AsioLoop& loop, RequestHandler& handler,
                                             const HttpLimits& limits) {
  return std::make_unique<SocketHttpServer>(loop, handler, limits);
}

}  // namespace perdure
