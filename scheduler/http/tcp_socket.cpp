#include "scheduler/http/tcp_socket.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <memory>
#include <system_error>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

struct ListenAddress {
  std::string host;  // As in a URL.
  std::string name;  // Without brackets.
  std::string port;
};

Result<ListenAddress> parse_listen_address(const std::string& address) {
  const Error malformed{errors::kUsage, fmt::format("\"{}\" is not an address to listen on; write HOST:PORT, "
                                                    "[::1]:PORT or :PORT, with a port up to 65535",
                                                    printable(address))};
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) return malformed;
  const std::string_view digits = std::string_view(address).substr(colon + 1);
  std::uint16_t port = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), port);
  if (problem != std::errc() || end != digits.end()) return malformed;
  const std::string host = colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  const bool bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (!bracketed && host.find_first_of(":[]/") != std::string::npos) return malformed;
  return ListenAddress{host, bracketed ? host.substr(1, host.size() - 2) : host, std::to_string(port)};
}

Error cannot_listen_on_tcp(const std::string& address, std::string_view why, std::string_view advice) {
  return {errors::kConfiguration,
          fmt::format("cannot listen on {}: {}; {}", printable(address), why, advice)};
}

std::string_view advice_on_listening(int problem) {
  if (problem == EADDRINUSE) return "stop the program that has the port, or choose another";
  if (problem == EACCES) return "choose a port above 1023";
  return "choose an address of this machine";
}

std::uint16_t bound_tcp_port(const Descriptor& socket) {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address{};
  socklen_t size = sizeof address;
  PERDURE_CHECK(getsockname(socket.number(), &address.any, &size) == 0);
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

Result<std::shared_ptr<const addrinfo>> resolve_listen_address(const std::string& address) {
  PERDURE_ASSIGN(const ListenAddress parts, parse_listen_address(address));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int problem = getaddrinfo(parts.name.c_str(), parts.port.c_str(), &hints, &found); problem != 0) {
    return cannot_listen_on_tcp(address, gai_strerror(problem), "check the host's name");
  }
  const std::shared_ptr<addrinfo> owner(found, freeaddrinfo);
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  return std::shared_ptr<const addrinfo>(owner, chosen != nullptr ? chosen : found);
}

}  // namespace

Result<bool> is_loopback_address(const std::string& address) {
  PERDURE_ASSIGN(const auto chosen, resolve_listen_address(address));
  std::array<char, NI_MAXHOST> text{};
  if (getnameinfo(chosen->ai_addr, chosen->ai_addrlen, text.data(), text.size(), nullptr, 0,
                  NI_NUMERICHOST) != 0)
    return false;
  const std::string_view numeric(text.data());
  return numeric.starts_with("127.") || numeric == "::1";
}

Result<ListeningTcpSocket> listen_on_tcp(const std::string& address) {
  PERDURE_ASSIGN(const ListenAddress parts, parse_listen_address(address));
  PERDURE_ASSIGN(const auto chosen, resolve_listen_address(address));
  Descriptor socket(::socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket || setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      ::bind(socket.number(), chosen->ai_addr, chosen->ai_addrlen) != 0 ||
      ::listen(socket.number(), SOMAXCONN) != 0) {
    const int problem = errno;
    return cannot_listen_on_tcp(address, std::generic_category().message(problem),
                                advice_on_listening(problem));
  }
  std::string authority = fmt::format("{}:{}", parts.host, bound_tcp_port(socket));
  return ListeningTcpSocket{std::move(socket), std::move(authority)};
}

}  // namespace perdure
