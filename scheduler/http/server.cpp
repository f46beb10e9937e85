#include "scheduler/http/server.hpp"

#include <poll.h>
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

bool has_caller(const Descriptor& listening) {
  pollfd waiting{.fd = listening.number(), .events = POLLIN};
  return ::poll(&waiting, 1, 0) > 0;
}

class SocketHttpServer final : public HttpServer {
 public:
  SocketHttpServer(AsioLoop& loop, RequestHandler& handler, const HttpLimits& limits)
      : shared_{loop, handler, limits, [this](HttpConnection& connection) { forget(connection); }},
        stop_timer_(loop) {}
  SocketHttpServer(const SocketHttpServer&) = delete;
  SocketHttpServer& operator=(const SocketHttpServer&) = delete;

  ~SocketHttpServer() override {
    socket_files_.clear();
    stop_listening();
  }

  Result<void> listen_local(const std::string& path) override {
    PERDURE_ASSIGN(Descriptor socket, socket_files_.emplace_back().listen(path));
    watch(listeners_.emplace_back(shared_.loop, std::move(socket), true, nullptr));
    divide_connections();
    return {};
  }

  Result<std::string> listen_tcp(const std::string& address, const std::optional<TlsFiles>& tls) override {
    TlsContext context;
    if (tls) {
      PERDURE_ASSIGN(context, load_tls_context(*tls));
    }
    PERDURE_ASSIGN(ListeningTcpSocket bound, listen_on_tcp(address));
    watch(listeners_.emplace_back(shared_.loop, std::move(bound.socket), false, std::move(context)));
    divide_connections();
    return (tls ? "https://" : "http://") + bound.authority;
  }

  void shut_down(std::function<void()> done) override {
    when_stopped_.push_back(std::move(done));
    if (!std::exchange(shared_.stopping, true)) {
      socket_files_.clear();
      // Those in the backlog may have sent a request, and could not tell whether it was carried out.
      for (Listener& listener : listeners_) accept_up_to(SOMAXCONN, listener);
      stop_listening();
      for (const auto& connection : all_connections()) connection->end_stream();
      stop_timer_.start(shared_.limits.shut_down_time, [this] {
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

  // The clients of one kind of listener.
  struct Clients {
    std::unordered_map<HttpConnection*, std::shared_ptr<HttpConnection>> connections;
    std::size_t limit = 0;
    HttpConnection::WaitingRoom room;

    bool is_full() const { return connections.size() >= limit; }
  };

  void divide_connections() {
    const HttpLimits& limits = shared_.limits;
    const std::size_t for_tcp = socket_files_.empty() ? limits.connections : limits.connections / 2;
    const bool has_tcp = !std::ranges::all_of(listeners_, &Listener::is_local);
    remote_.limit = has_tcp ? std::min(limits.tcp_connections, for_tcp) : 0;
    local_.limit = limits.connections - remote_.limit;
    for (Clients* clients : {&local_, &remote_})
      clients->room.seats = limits.keeps_room ? clients->limit - clients->limit / 4 : SIZE_MAX;
  }

  void watch(Listener& listener) {
    // Few at a time, so that a crowd of newcomers cannot evict one another before any has been read.
    shared_.loop.watch(listener.socket.number(), AsioLoop::Readiness::kReadable,
                       [this, &listener](AsioLoop::Readiness) { accept_up_to(8, listener); });
  }

  void stop_listening() {
    for (const Listener& listener : listeners_) shared_.loop.unwatch(listener.socket.number());
    listeners_.clear();
  }

  void accept_up_to(int count, Listener& listener) {
    for (int i = 0; i < count; ++i) {
      if (listener.is_local && local_.is_full() && !make_local_room(listener)) return;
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
    if (problem == EAGAIN || !has_caller(listener.socket)) return false;
    if ((problem == EMFILE || problem == ENFILE) && evict_one(remote_)) return true;
    pause(listener);
    return false;
  }

  // The owner's own commands are never turned away. They stay in the backlog until there is room.
  bool make_local_room(Listener& listener) {
    if (!has_caller(listener.socket)) return false;
    const auto long_ago = std::chrono::steady_clock::now() - std::chrono::seconds(1);
    if (evict_one(local_, HttpConnection::EvictionRank(false, long_ago))) return true;
    pause(listener);
    return false;
  }

  void pause(Listener& listener) {
    shared_.loop.unwatch(listener.socket.number());
    listener.pause.start(shared_.limits.accept_pause, [this, &listener] { watch(listener); });
  }

  void admit(Descriptor socket, const Listener& listener) {
    HttpConnection::Peer peer;
    if (listener.is_local) peer = {local_peer_name(socket.number()), descent_of_peer(socket.number())};
    Clients& clients = listener.is_local ? local_ : remote_;
    while (!peer.is_one_too_many && clients.is_full()) peer.is_one_too_many = !evict_one(clients);
    const auto connection = std::make_shared<HttpConnection>(shared_, clients.room, std::move(socket),
                                                             listener.tls, std::move(peer));
    clients.connections.emplace(connection.get(), connection);
    connection->start();
  }

  // Closes the connection of the lowest rank, if that is below the one given.
  static bool evict_one(const Clients& clients, std::optional<HttpConnection::EvictionRank> least = {}) {
    HttpConnection* victim = nullptr;
    for (const auto& [connection, owner] : clients.connections) {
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
    for (const Clients* clients : {&local_, &remote_}) {
      for (const auto& [connection, owner] : clients->connections) all.push_back(owner);
    }
    return all;
  }

  void forget(HttpConnection& connection) {
    local_.connections.erase(&connection);
    remote_.connections.erase(&connection);
    report_if_stopped();
  }

  void report_if_stopped() {
    if (!listeners_.empty() || !local_.connections.empty() || !remote_.connections.empty()) return;
    stop_timer_.cancel();
    for (auto& done : std::exchange(when_stopped_, {})) {
      if (done) shared_.loop.post(std::move(done));
    }
  }

  HttpConnection::Server shared_;
  std::list<SocketFile> socket_files_;
  std::list<Listener> listeners_;
  Clients local_;
  Clients remote_;
  ScopedTimer stop_timer_;
  std::vector<std::function<void()>> when_stopped_;
};

}  // namespace

std::unique_ptr<HttpServer> make_http_server(AsioLoop& loop, RequestHandler& handler,
                                             const HttpLimits& limits) {
  return std::make_unique<SocketHttpServer>(loop, handler, limits);
}

}  // namespace perdure
