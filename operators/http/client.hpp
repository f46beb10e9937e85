#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "operators/descriptor_shares.hpp"
#include "operators/http/pool.hpp"
#include "operators/http/transfer.hpp"
#include "operators/semaphore.hpp"

namespace perdure {

// As many of libcurl's pools as the requests under way need, within their share of the descriptors. libcurl
// is set up by the first request.
class HttpClient {
 public:
  HttpClient(AsioLoop& loop, const DescriptorShares& shares);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  // After all its exchanges.
  ~HttpClient() = default;

  // A call takes a unit for each request that it will have under way, before its timeout begins. A request
  // without one may have to wait for a connection.
  Semaphore& requests() { return requests_; }

 private:
  friend class HttpExchange;

  bool set_up();
  HttpPool& pool_with_room();
  void drop_idle_pools_later();
  std::unique_ptr<HttpTransfer> take_transfer();
  void give_back(std::unique_ptr<HttpTransfer> transfer);

  AsioLoop& loop_;
  std::size_t most_pools_;
  std::size_t most_roomy_pools_;
  Semaphore requests_;
  Semaphore connecting_;
  SocketSet sockets_;
  std::vector<std::unique_ptr<HttpPool>> pools_;
  ScopedTimer tidy_timer_;
  std::vector<std::unique_ptr<HttpTransfer>> idle_;
};

// One request at a time. Each leaves at most once, and no redirect is followed.
class HttpExchange {
 public:
  using Done = std::function<void(HttpOutcome)>;

  explicit HttpExchange(HttpClient& client)
      : client_(client), connecting_(client.connecting_), timeout_(client.loop_) {}
  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;
  // Abandons the request without calling `done`.
  ~HttpExchange();

  // `done` is called once, from inside this method if the request cannot be started.
  void send(const HttpRequest& request, const Environment::Snapshot& variables, Done done);
  bool is_under_way() const { return transfer_ != nullptr; }
  // Ends the request that is under way with errors::kWorkerLost, calling `done` at once.
  void kill();

 private:
  friend class HttpClient;

  static void take_result(void* exchange, int code);
  void start(std::optional<Duration> timeout);
  void time_out(Duration limit);
  void let_go();
  void finish(HttpOutcome outcome);

  HttpClient& client_;
  Permit connecting_;
  ScopedTimer timeout_;
  std::unique_ptr<HttpTransfer> transfer_;
  HttpPool* pool_ = nullptr;  // That has the transfer.
  Done done_;
};

}  // namespace perdure
