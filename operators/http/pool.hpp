#pragma once

#include <cstddef>
#include <memory>

#include "operators/scoped_timer.hpp"
#include "operators/socket_set.hpp"

namespace perdure {

// A libcurl multi handle with its connections, driven by the loop.
class HttpPool {
 public:
  // libcurl looks through all of a pool's connections for each request, so many requests need many pools.
  static constexpr std::size_t kTransfers = 64;

  // Each transfer may come back to a model and a few tools.
  static constexpr std::size_t kIdleConnections = 3 * kTransfers;

  // With a transfer's CURLOPT_PRIVATE and its result.
  using Finished = void (*)(void* owner, int code);

  // It never has more than kTransfers connections open, and kIdleConnections more if it is roomy. libcurl
  // keeps further transfers waiting.
  HttpPool(AsioLoop& loop, SocketSet& sockets, Finished finished, bool is_roomy);
  HttpPool(const HttpPool&) = delete;
  HttpPool& operator=(const HttpPool&) = delete;
  // After all its transfers.
  ~HttpPool();

  // False if libcurl refuses.
  bool add(void* transfer);
  void remove(void* transfer);
  std::size_t transfers() const { return transfers_; }
  bool is_roomy() const { return is_roomy_; }

 private:
  void follow_socket(int socket, int what);
  void follow_timeout(long millis);
  void act(int socket, int events);

  AsioLoop& loop_;
  SocketSet& sockets_;
  Finished finished_;
  ScopedTimer timer_;
  void* multi_;
  bool is_roomy_;
  std::size_t transfers_ = 0;
  bool action_posted_ = false;
  std::shared_ptr<HttpPool*> self_ = std::make_shared<HttpPool*>(this);  // For posted jobs.
};

}  // namespace perdure
