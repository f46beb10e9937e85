#include "operators/http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <utility>

namespace perdure {
namespace {

constexpr std::size_t kIdleHttpTransfers = 256;
constexpr std::chrono::minutes kIdlePoolTime(1);

HttpFailure curl_unavailable() {
  return {{FailureClass::kTransient, errors::kConnection, "libcurl could not start the request"}};
}

}  // namespace

HttpClient::HttpClient(AsioLoop& loop, const DescriptorShares& shares)
    : loop_(loop),
      most_pools_(std::max<std::size_t>(shares.http_requests / HttpPool::kTransfers, 1)),
      most_roomy_pools_(shares.idle_connections / HttpPool::kIdleConnections),
      requests_(loop, shares.http_requests),
      connecting_(loop, shares.connecting_requests),
      sockets_(loop),
      tidy_timer_(loop) {}

bool HttpClient::set_up() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  return initialised == CURLE_OK && sockets_.set_up();
}

// The first, so that its connections stay warm and later pools fall idle.
HttpPool& HttpClient::pool_with_room() {
  for (const auto& pool : pools_) {
    if (pool->transfers() < HttpPool::kTransfers) return *pool;
  }
  if (pools_.size() >= most_pools_) return **std::ranges::min_element(pools_, {}, &HttpPool::transfers);
  if (!pools_.empty()) drop_idle_pools_later();
  const bool is_roomy = std::cmp_less(std::ranges::count_if(pools_, &HttpPool::is_roomy), most_roomy_pools_);
  return *pools_.emplace_back(
      std::make_unique<HttpPool>(loop_, sockets_, HttpExchange::take_result, is_roomy));
}

// libcurl closes old connections only when their pool is used.
void HttpClient::drop_idle_pools_later() {
  tidy_timer_.start(kIdlePoolTime, [this] {
    std::erase_if(pools_, [](const auto& pool) { return pool->transfers() == 0; });
    if (pools_.size() > 1) drop_idle_pools_later();
  });
}

std::unique_ptr<HttpTransfer> HttpClient::take_transfer() {
  if (idle_.empty()) return std::make_unique<HttpTransfer>([&loop = loop_] { return loop.may_send(); });
  auto transfer = std::move(idle_.back());
  idle_.pop_back();
  return transfer;
}

void HttpClient::give_back(std::unique_ptr<HttpTransfer> transfer) {
  transfer->clear();
  if (idle_.size() < kIdleHttpTransfers) idle_.push_back(std::move(transfer));
}

HttpExchange::~HttpExchange() {
  if (transfer_) let_go();
}

void HttpExchange::send(const HttpRequest& request, const Environment::Snapshot& variables, Done done) {
  if (!client_.set_up()) {
    done(curl_unavailable());
    return;
  }
  done_ = std::move(done);
  transfer_ = client_.take_transfer();
  if (const auto prepared = transfer_->prepare(request, variables); !prepared) {
    finish(HttpFailure{permanent(prepared.error())});
    return;
  }
  curl_easy_setopt(transfer_->handle(), CURLOPT_PRIVATE, this);
  transfer_->when_connected([this] { connecting_.release(); });
  connecting_.acquire(1, [this, timeout = request.timeout] { start(timeout); });
}

void HttpExchange::start(std::optional<Duration> timeout) {
  HttpPool& pool = client_.pool_with_room();
  if (!pool.add(transfer_->handle())) {
    finish(curl_unavailable());
    return;
  }
  pool_ = &pool;
  if (timeout) timeout_.start(*timeout, [this, limit = *timeout] { time_out(limit); });
}

void HttpExchange::kill() {
  const bool sent = transfer_->has_begun();
  finish(HttpFailure{{FailureClass::kTransient, errors::kWorkerLost,
                      sent ? "stopped before the reply came" : "stopped before it was sent"},
                     sent});
}

void HttpExchange::take_result(void* exchange, int code) {
  auto* self = static_cast<HttpExchange*>(exchange);
  self->finish(self->transfer_->take_outcome(code));
}

void HttpExchange::let_go() {
  connecting_.release();
  if (pool_ != nullptr) std::exchange(pool_, nullptr)->remove(transfer_->handle());
  client_.give_back(std::move(transfer_));
}

void HttpExchange::time_out(Duration limit) {
  const bool sent = transfer_->has_begun();
  std::string what = sent ? "timed out after " : "could not connect within ";
  if (const auto progressed = transfer_->progressed_at()) {
    const Duration left = std::chrono::ceil<Duration>(*progressed + limit - std::chrono::steady_clock::now());
    if (left > Duration::zero()) return timeout_.start(left, [this, limit] { time_out(limit); });
    what = "timed out, since no more of the answer came for ";
  }
  finish(HttpFailure{{FailureClass::kTransient, sent ? errors::kTimeout : errors::kConnection,
                      what + format_duration(limit)},
                     sent});
}

void HttpExchange::finish(HttpOutcome outcome) {
  timeout_.cancel();
  let_go();
  std::exchange(done_, {})(std::move(outcome));
}

}  // namespace perdure
