#include "operators/models/model_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "operators/models/openai_chat.hpp"

namespace perdure {
namespace {

// A longer wait is left to the task's own retries, which hold no slot and survive a restart.
constexpr std::chrono::seconds kLongestRequestWait(60);

// From half a second, doubling up to eight, less up to a quarter so that callers fall out of step.
Duration request_backoff(unsigned failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration::rep full = Duration(std::chrono::milliseconds(500)).count() << std::min(failures - 1, 4U);
  return Duration(std::uniform_int_distribution<Duration::rep>(full * 3 / 4, full)(random));
}

class ModelRequest final : public Operation {
 public:
  ModelRequest(EventLoop& loop, HttpClient& client, const Environment& environment, ModelCall call,
               ConcludeModel conclude)
      : loop_(loop),
        environment_(environment),
        transcript_(std::move(call.transcript)),
        endpoint_(chat_endpoint(*transcript_)),
        conclude_(std::move(conclude)),
        pause_(loop),
        exchange_(client) {}

  void send() {
    const Environment::Snapshot variables = environment_.snapshot();
    mask_ = SecretMask(transcript_->dag->secret_names, *variables);
    mask_.add_api_key(variable_of(*variables, chat_key_variable(*transcript_)));
    ++tries_;
    const auto request = prepare(*variables);
    if (!request) {
      take({permanent(request.error())});
      return;
    }
    exchange_.send(*request, variables, [this](const HttpOutcome& outcome) {
      take(outcome ? decode_chat_response(*transcript_, *outcome, mask_, loop_.now())
                   : ModelReply{outcome.error().failure});
    });
  }

  void wind_down() override {
    winding_down_ = true;
    if (!exchange_.is_under_way()) give_up();
  }

  void kill() override {
    wind_down();
    if (exchange_.is_under_way()) exchange_.kill();
  }

 private:
  Result<HttpRequest> prepare(const Environment::Variables& variables) const {
    PERDURE_ASSIGN(HttpRequest request, fill_request(endpoint_, variables));
    request.body = encode_chat_request(*transcript_);
    request.url = chat_url(request.url);
    request.timeout = transcript_->model->timeout;
    return request;
  }

  void take(ModelReply reply) {
    usage_ += reply.usage;
    auto* failure = std::get_if<Failure>(&reply.outcome);
    if (failure == nullptr) {
      conclude_({std::move(reply.outcome), usage_});
      return;
    }
    failure_ = std::move(*failure);
    if (failure_.cause != FailureClass::kTransient || winding_down_ ||
        tries_ > transcript_->model->request_retries || failure_.retry_after > kLongestRequestWait) {
      give_up();
      return;
    }
    pause_.start(failure_.retry_after > Duration::zero() ? failure_.retry_after : request_backoff(tries_),
                 [this] { send(); });
  }

  void give_up() {
    pause_.cancel();
    failure_.message = fmt::format(
        "model \"{}\" at {}{}: {}", transcript_->model->id, abbreviate(mask_.apply(show(endpoint_.url)), 300),
        tries_ > 1 ? fmt::format(", after {} tries", tries_) : "", mask_.apply(std::move(failure_.message)));
    conclude_({std::move(failure_), usage_});
  }

  EventLoop& loop_;
  const Environment& environment_;
  std::shared_ptr<const Transcript> transcript_;
  HttpTarget endpoint_;
  ConcludeModel conclude_;
  SecretMask mask_;
  unsigned tries_ = 0;
  bool winding_down_ = false;
  Usage usage_;
  Failure failure_;
  ScopedTimer pause_;
  HttpExchange exchange_;
};

}  // namespace

std::unique_ptr<Operation> start_model_request(EventLoop& loop, HttpClient& client,
                                               const Environment& environment, ModelCall call,
                                               Operation::ConcludeModel conclude) {
  auto request =
      std::make_unique<ModelRequest>(loop, client, environment, std::move(call), std::move(conclude));
  request->send();
  return request;
}

}  // namespace perdure
