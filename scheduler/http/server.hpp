#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "engine/base/limits.hpp"
#include "engine/base/result.hpp"
#include "engine/base/time.hpp"
#include "operators/descriptor_shares.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

class AsioLoop;

struct TlsFiles {
  std::string certificate;
  std::string key;
};

struct HttpLimits {
  std::size_t head_bytes = std::size_t{16} * 1024;  // The request line and the headers.
  std::size_t body_bytes = Limits::kPayloadBytes + Limits::kMiB;
  std::size_t stream_queue_bytes = 16 * Limits::kMiB;
  // A server that listens both on TCP and on a Unix socket gives TCP half of them at most.
  std::size_t connections = descriptor_shares().api_connections;
  std::size_t tcp_connections = SIZE_MAX;
  bool keeps_room = true;  // Long waits and streams leave a quarter of the connections to other requests.

  Duration head_time = std::chrono::seconds(10);
  // A body, in either direction, may fall this far behind the slowest pace allowed.
  Duration stall_time = std::chrono::seconds(10);
  std::size_t slowest_bytes_per_second = std::size_t{8} * 1024;
  Duration idle_time = std::chrono::seconds(60);
  // How long a client may go on sending after the last response, before it is cut off.
  Duration linger_time = std::chrono::seconds(10);
  Duration heartbeat_time = std::chrono::seconds(15);
  Duration accept_pause = std::chrono::milliseconds(100);
  Duration shut_down_time = std::chrono::seconds(1);
};

// HTTP/1.1 on the event loop's thread. No client can delay another. The handler outlives it.
class HttpServer {
 public:
  virtual ~HttpServer() = default;

  // Replaces a socket left at the path, which may be of any length. Only the owner can connect.
  virtual Result<void> listen_local(const std::string& path) = 0;
  // "HOST:PORT", "[::1]:PORT", or ":PORT" for loopback. Returns the URL served, with the real port for 0.
  virtual Result<std::string> listen_tcp(const std::string& address, const std::optional<TlsFiles>& tls) = 0;

  // Stops listening, removes the socket and ends the streams. Open connections are served until they close,
  // for a second at most, and then `done` runs.
  virtual void shut_down(std::function<void()> done) = 0;
};

std::unique_ptr<HttpServer> make_http_server(AsioLoop& loop, RequestHandler& handler,
                                             const HttpLimits& limits = {});

}  // namespace perdure
