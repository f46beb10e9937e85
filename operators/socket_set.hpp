#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "operators/asio_loop.hpp"
#include "operators/descriptor.hpp"

namespace perdure {

// Watches many sockets as one of the loop's descriptors. A turn of the loop serves only a few of them, so
// thousands of replies that are ready at once delay one another, but not the API or the timers. Watching a
// socket again costs one system call and no memory.
class SocketSet {
 public:
  // With a mask of AsioLoop::Readiness. A socket that has hung up or failed is ready for all that is wanted.
  using Ready = std::function<void(int socket, unsigned readiness)>;

  explicit SocketSet(AsioLoop& loop) : loop_(loop) {}
  SocketSet(const SocketSet&) = delete;
  SocketSet& operator=(const SocketSet&) = delete;
  ~SocketSet();

  // Must succeed before the first watch.
  bool set_up();
  // As AsioLoop::watch and unwatch, for sockets that are non-blocking already.
  void watch(int socket, AsioLoop::Readiness wanted, Ready ready);
  void unwatch(int socket);

 private:
  struct Watch {
    Ready ready;
    unsigned wanted = 0;
    bool is_armed = false;  // The kernel reports a socket once for each arming.
  };

  void arm(int socket);
  void serve_some();

  AsioLoop& loop_;
  Descriptor poller_;
  std::vector<Watch> watches_;  // By descriptor.
};

}  // namespace perdure
