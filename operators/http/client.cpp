#include "operators/http/client.hpp"

#include <curl/curl.h>

#include <utility>

namespace perdure {
namespace {

constexpr std::size_t kIdleHttpTransfers = 256;
constexpr long kIdleHttpConnections = 256;

}  // namespace

HttpClient::~HttpClient() {
  idle_.clear();
  if (multi_ != nullptr) curl_multi_cleanup(multi_);
}

bool HttpClient::set_up() {
  if (multi_ != nullptr) return true;
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised == CURLE_OK) multi_ = curl_multi_init();
  if (multi_ == nullptr) return false;
  const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int what, void* client, void*) {
    static_cast<HttpClient*>(client)->follow_socket(socket, what);
    return 0;
  };
  const curl_multi_timer_callback on_timeout = [](CURLM*, long millis, void* client) {
    static_cast<HttpClient*>(client)->follow_timeout(millis);
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timeout);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kIdleHttpConnections);
  return true;
}

std::unique_ptr<HttpTransfer> HttpClient::take_transfer() {
  if (idle_.empty()) return std::make_unique<HttpTransfer>();
  auto transfer = std::move(idle_.back());
  idle_.pop_back();
  return transfer;
}

void HttpClient::give_back(std::unique_ptr<HttpTransfer> transfer) {
  curl_multi_remove_handle(multi_, transfer->handle());
  transfer->clear();
  if (idle_.size() < kIdleHttpTransfers) idle_.push_back(std::move(transfer));
}

void HttpClient::follow_socket(int socket, int what) {
  using Readiness = AsioLoop::Readiness;
  if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
    loop_.unwatch(socket);
    return;
  }
  static_assert(static_cast<int>(Readiness::kReadable) == CURL_POLL_IN &&
                static_cast<int>(Readiness::kWritable) == CURL_POLL_OUT &&
                static_cast<int>(Readiness::kBoth) == CURL_POLL_INOUT);
  loop_.watch(socket, static_cast<Readiness>(what), [this, socket](Readiness ready) {
    act(socket, ready == Readiness::kReadable ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
  });
}

void HttpClient::follow_timeout(long millis) {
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

void HttpClient::act(int socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    void* owner = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
    auto* exchange = static_cast<HttpExchange*>(owner);
    exchange->finish(exchange->transfer_->take_outcome(message->data.result));
  }
  if (socket != CURL_SOCKET_TIMEOUT) return;
  // libcurl does not ask twice for one deadline, so a timer that fired early by its clock would be the last.
  long millis = -1;
  curl_multi_timeout(multi_, &millis);
  follow_timeout(millis);
}

HttpExchange::~HttpExchange() {
  if (transfer_) client_.give_back(std::move(transfer_));
}

void HttpExchange::send(const HttpRequest& request, const Environment::Snapshot& variables, Done done) {
  const auto unavailable = [] {
    return HttpFailure{
        {FailureClass::kTransient, errors::kConnection, "libcurl could not start the request"}};
  };
  if (!client_.set_up()) {
    done(unavailable());
    return;
  }
  done_ = std::move(done);
  transfer_ = client_.take_transfer();
  if (const auto prepared = transfer_->prepare(request, variables); !prepared) {
    finish(HttpFailure{permanent(prepared.error())});
    return;
  }
  curl_easy_setopt(transfer_->handle(), CURLOPT_PRIVATE, this);
  if (curl_multi_add_handle(client_.multi_, transfer_->handle()) != CURLM_OK) {
    finish(unavailable());
    return;
  }
  if (request.timeout)
    timeout_.start(*request.timeout, [this, limit = *request.timeout] { time_out(limit); });
}

void HttpExchange::kill() {
  const bool sent = transfer_->has_begun();
  finish(HttpFailure{{FailureClass::kTransient, errors::kWorkerLost,
                      sent ? "stopped before the reply came" : "stopped before it was sent"},
                     sent});
}

void HttpExchange::time_out(Duration limit) {
  const bool sent = transfer_->has_begun();
  finish(HttpFailure{{FailureClass::kTransient, sent ? errors::kTimeout : errors::kConnection,
                      (sent ? "timed out after " : "could not connect within ") + format_duration(limit)},
                     sent});
}

void HttpExchange::finish(HttpOutcome outcome) {
  timeout_.cancel();
  client_.give_back(std::move(transfer_));
  std::exchange(done_, {})(std::move(outcome));
}

}  // namespace perdure
