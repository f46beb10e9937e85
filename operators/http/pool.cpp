#include "operators/http/pool.hpp"

#include <curl/curl.h>

#include <utility>

namespace perdure {

HttpPool::HttpPool(AsioLoop& loop, SocketSet& sockets, Finished finished, bool is_roomy)
    : loop_(loop),
      sockets_(sockets),
      finished_(finished),
      timer_(loop),
      multi_(curl_multi_init()),
      is_roomy_(is_roomy) {
  if (multi_ == nullptr) return;
  const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int what, void* pool, void*) {
    static_cast<HttpPool*>(pool)->follow_socket(socket, what);
    return 0;
  };
  const curl_multi_timer_callback on_timeout = [](CURLM*, long millis, void* pool) {
    static_cast<HttpPool*>(pool)->follow_timeout(millis);
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timeout);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  const auto connections = static_cast<long>(kTransfers + (is_roomy ? kIdleConnections : 0));
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, connections);
  curl_multi_setopt(multi_, CURLMOPT_MAX_TOTAL_CONNECTIONS, connections);
}

HttpPool::~HttpPool() { curl_multi_cleanup(multi_); }

bool HttpPool::add(void* transfer) {
  if (curl_multi_add_handle(multi_, transfer) != CURLM_OK) return false;
  ++transfers_;
  return true;
}

void HttpPool::remove(void* transfer) {
  curl_multi_remove_handle(multi_, transfer);
  --transfers_;
}

void HttpPool::follow_socket(int socket, int what) {
  using Readiness = AsioLoop::Readiness;
  if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
    sockets_.unwatch(socket);
    return;
  }
  static_assert(static_cast<int>(Readiness::kReadable) == CURL_POLL_IN && CURL_POLL_IN == CURL_CSELECT_IN);
  static_assert(static_cast<int>(Readiness::kWritable) == CURL_POLL_OUT && CURL_POLL_OUT == CURL_CSELECT_OUT);
  static_assert(static_cast<int>(Readiness::kBoth) == CURL_POLL_INOUT);
  sockets_.watch(socket, static_cast<Readiness>(what),
                 [this](int ready, unsigned readiness) { act(ready, static_cast<int>(readiness)); });
}

void HttpPool::follow_timeout(long millis) {
  if (millis < 0) {
    timer_.cancel();
    return;
  }
  if (millis > 0) {
    timer_.start(std::chrono::milliseconds(millis), [this] { act(CURL_SOCKET_TIMEOUT, 0); });
    return;
  }
  // Every request begins so, and a job is cheaper than a timer.
  if (std::exchange(action_posted_, true)) return;
  loop_.post([weak = std::weak_ptr(self_)] {
    const auto self = weak.lock();
    if (!self) return;
    (*self)->action_posted_ = false;
    (*self)->act(CURL_SOCKET_TIMEOUT, 0);
  });
}

void HttpPool::act(int socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    void* owner = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
    finished_(owner, message->data.result);
  }
  if (socket != CURL_SOCKET_TIMEOUT) return;
  // libcurl does not ask twice for one deadline, so a timer that fired early by its clock would be the last.
  long millis = -1;
  curl_multi_timeout(multi_, &millis);
  follow_timeout(millis);
}

}  // namespace perdure
