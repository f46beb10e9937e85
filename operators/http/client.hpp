#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "operators/asio_loop.hpp"
#include "operators/http/transfer.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

// libcurl's pool of connections, driven by the loop. libcurl is set up by the first request.
class HttpClient {
 public:
  explicit HttpClient(AsioLoop& loop) : loop_(loop), timer_(loop) {}
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  // After all its exchanges.
  ~HttpClient();

 private:
  friend class HttpExchange;

  bool set_up();
  std::unique_ptr<HttpTransfer> take_transfer();
  void give_back(std::unique_ptr<HttpTransfer> transfer);
  void follow_socket(int socket, int what);
  void follow_timeout(long millis);
  void act(int socket, int events);

  AsioLoop& loop_;
  ScopedTimer timer_;
  void* multi_ = nullptr;
  bool action_posted_ = false;
  std::shared_ptr<HttpClient*> self_ = std::make_shared<HttpClient*>(this);  // For posted jobs.
  std::vector<std::unique_ptr<HttpTransfer>> idle_;
};

// One request at a time. Each leaves at most once, and no redirect is followed.
class HttpExchange {
 public:
  using Done = std::function<void(HttpOutcome)>;

  explicit HttpExchange(HttpClient& client) : client_(client), timeout_(client.loop_) {}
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

  void time_out(Duration limit);
  void finish(HttpOutcome outcome);

  HttpClient& client_;
  ScopedTimer timeout_;
  std::unique_ptr<HttpTransfer> transfer_;
  Done done_;
};

}  // namespace perdure
