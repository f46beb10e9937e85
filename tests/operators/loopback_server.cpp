#include "tests/operators/loopback_server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

std::string bind_to_loopback(Descriptor& bound) {
  bound = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  PERDURE_CHECK(bind(bound.number(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  PERDURE_CHECK(getsockname(bound.number(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
}

bool receive_more(int socket, std::string& received) {
  std::array<char, 65536> buffer;
  const ssize_t count = recv(socket, buffer.data(), buffer.size(), 0);
  if (count > 0) received.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

bool receive_request(int socket, LoopbackServer::Request& request) {
  std::string received;
  while (received.find("\r\n\r\n") == std::string::npos) {
    if (!receive_more(socket, received)) return false;
  }
  request.head = received.substr(0, received.find("\r\n\r\n") + 2);
  request.body = received.substr(request.head.size() + 2);
  const std::size_t length_at = request.head.find("Content-Length: ");
  const std::size_t length =
      length_at == std::string::npos ? 0 : std::stoul(request.head.substr(length_at + 16));
  while (request.body.size() < length) {
    if (!receive_more(socket, request.body)) return false;
  }
  return true;
}

}  // namespace

LoopbackServer::LoopbackServer(std::vector<Reply> replies, std::function<void()> on_request)
    : replies_(std::move(replies)), on_request_(std::move(on_request)), origin_(bind_to_loopback(listener_)) {
  PERDURE_CHECK(listen(listener_.number(), SOMAXCONN) == 0);
  acceptor_ = std::thread([this] {
    while (Descriptor socket{accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      workers_.emplace_back(&LoopbackServer::serve, this, socket.number(), connections_.size());
      connections_.push_back(std::move(socket));
    }
  });
}

LoopbackServer::~LoopbackServer() {
  shutdown(listener_.number(), SHUT_RDWR);
  acceptor_.join();
  for (const Descriptor& connection : connections_) shutdown(connection.number(), SHUT_RDWR);
  for (std::thread& worker : workers_) worker.join();
}

LoopbackServer::Reply LoopbackServer::reply(int status, const std::string& body, const std::string& headers) {
  return {fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(), headers, body)};
}

std::vector<LoopbackServer::Request> LoopbackServer::requests() const {
  const std::scoped_lock lock(mutex_);
  return requests_;
}

void LoopbackServer::serve(int socket, std::size_t connection) {
  for (Request request{.connection = connection}; receive_request(socket, request);) {
    std::unique_lock lock(mutex_);
    const Reply& answer = replies_[std::min(requests_.size(), replies_.size() - 1)];
    requests_.push_back(request);
    lock.unlock();
    if (on_request_) on_request_();
    send(socket, answer.bytes.data(), answer.bytes.size(), MSG_NOSIGNAL);
    if (answer.hang_up) break;
  }
  shutdown(socket, SHUT_RDWR);
}

RefusingPort::RefusingPort() : origin_(bind_to_loopback(socket_)) {}

SilentPort::SilentPort() : origin_(bind_to_loopback(socket_)) {
  PERDURE_CHECK(listen(socket_.number(), 1) == 0);
}

}  // namespace perdure
