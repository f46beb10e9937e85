#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine/base/result.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

class AsioLoop;

struct TlsFiles {
  std::string certificate;
  std::string key;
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

std::unique_ptr<HttpServer> make_http_server(AsioLoop& loop, RequestHandler& handler);

}  // namespace perdure
