#pragma once

#include <string>

#include "engine/base/result.hpp"
#include "operators/descriptor.hpp"

namespace perdure {

struct ListeningTcpSocket {
  Descriptor socket;      // Non-blocking. The sockets that it accepts have TCP_NODELAY.
  std::string authority;  // "HOST:PORT", with the real port.
};

// Takes the addresses of HttpServer::listen_tcp. A name with several addresses gets the first, IPv4 before
// IPv6.
Result<ListeningTcpSocket> listen_on_tcp(const std::string& address);
// Whether only this machine could reach that socket.
Result<bool> is_loopback_address(const std::string& address);

}  // namespace perdure
