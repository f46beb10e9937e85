#include "operators/http/http_call.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/calls/render.hpp"
#include "operators/secrets/fill.hpp"
#include "operators/secrets/kept_output.hpp"
#include "operators/secrets/mask.hpp"
#include "operators/side_sequence.hpp"

namespace perdure {
namespace {

class HttpCall final : public Operation {
 public:
  HttpCall(EventLoop& loop, SideWork& threads, HttpClient& client, ToolCall call, SecretMask mask,
           ConcludeTool conclude)
      : loop_(loop),
        call_(std::move(call)),
        mask_(std::move(mask)),
        conclude_(std::move(conclude)),
        exchange_(client),
        side_(loop, threads) {}

  void start(const Environment::Snapshot& variables) {
    const auto request = prepare(*variables);
    if (!request) {
      conclude_(failed(Delivery::kNotSent, permanent(request.error())), {});
      return;
    }
    exchange_.send(*request, variables, [this](HttpOutcome outcome) {
      const std::size_t bytes = body_size(outcome);
      side_.run(bytes, [this, came = std::move(outcome), now = loop_.now()]() mutable -> EventLoop::Job {
        const std::optional<int> status = came ? std::optional(came->status) : std::nullopt;
        ToolReply judged = judge(is_file(came) ? std::move(came) : with_decoded_body(std::move(came)), now);
        judged.status = status;
        if (call_.parses_output) parse_output(judged);
        return [this, reply = std::move(judged)]() mutable { conclude_(std::move(reply), {}); };
      });
    });
  }

  // A reply that has come counts, even if it is still being read.
  void kill() override {
    if (exchange_.is_under_way()) exchange_.kill();
  }

 private:
  const HttpTarget& target() const { return std::get<HttpTarget>(call_.target); }

  Result<HttpRequest> prepare(const Environment::Variables& variables) {
    PERDURE_ASSIGN(HttpRequest request, fill_request(target(), variables));
    if (!call_.idempotency_key.empty() && !has_header(target().headers, "idempotency-key")) {
      const NamedPieces key{"Idempotency-Key", {{PieceKind::kText, call_.idempotency_key}}};
      PERDURE_ASSIGN(request.headers.emplace_back(), fill_header(key, variables));
    }
    if (const auto& body = target().body) {
      PERDURE_ASSIGN(body_, fill_secrets(*body, variables));
      request.body = body_;
    }
    request.timeout = call_.timeout;
    request.keep_body = call_.keep_output;
    return request;
  }

  bool is_success(const HttpResponse& response) const {
    return response.is_success() || std::ranges::count(target().success_status, response.status) > 0;
  }

  bool is_file(const HttpOutcome& outcome) const {
    if (call_.output_use == OutputUse::kText || !outcome || !is_success(*outcome)) return false;
    return call_.output_use == OutputUse::kFile || !type_for_models(outcome->body).empty();
  }

  ToolReply judge(HttpOutcome outcome, Timestamp now) const {
    if (!outcome)
      return failed(outcome.error().sent ? Delivery::kUnknown : Delivery::kNotSent, outcome.error().failure);
    HttpResponse& response = *outcome;
    const int status = response.status;
    if (call_.output_use != OutputUse::kText && is_success(response))
      return keep_output(call_.output_use, std::move(response.body), call_.file_name,
                         response.header("content-type"), mask_);
    const bool is_text = is_utf8(response.body);
    // Of a body that is dropped only the start is here, and it may end inside a secret.
    std::string body = call_.keep_output ? mask_.apply_to_json_text(std::move(response.body))
                                         : StreamMask(mask_).feed(response.body);
    if (is_success(response)) return {Delivery::kSucceeded, kept(std::move(body), is_text)};

    std::string message = fmt::format("status {}", status);
    if (status / 100 == 3)
      message += fmt::format(" ({}, or `success_status` if this means success)",
                             advice_on_redirect(response, target(), mask_));
    if (!trim(body).empty()) message += ": " + abbreviate(trim(body), 1000);
    const auto cause = status == 401 || status == 403 ? FailureClass::kPermanent : FailureClass::kTransient;
    return failed(response.delivery(),
                  {cause, errors::kHttpStatus, std::move(message), response.retry_after(now)},
                  kept(std::move(body), is_text), status / 100 == 3);
  }

  std::string kept(std::string body, bool was_text) const {
    return call_.keep_output ? note_replaced_bytes(std::move(body), was_text) : std::string();
  }

  ToolReply failed(Delivery delivery, Failure failure, std::string output = {},
                   bool is_redirect = false) const {
    failure.message =
        fmt::format("{} {}: {}", target().method, abbreviate(mask_.apply(show(target().url)), 300),
                    mask_.apply(std::move(failure.message)));
    return {delivery, std::move(output), std::move(failure), is_redirect};
  }

  EventLoop& loop_;
  ToolCall call_;
  SecretMask mask_;
  ConcludeTool conclude_;
  std::string body_;
  HttpExchange exchange_;
  SideSequence side_;
};

}  // namespace

std::unique_ptr<Operation> start_http_call(EventLoop& loop, SideWork& threads, HttpClient& client,
                                           ToolCall call, const Environment::Snapshot& variables,
                                           Operation::ConcludeTool conclude) {
  SecretMask mask(call.dag->secret_names, *variables);
  auto http = std::make_unique<HttpCall>(loop, threads, client, std::move(call), std::move(mask),
                                         std::move(conclude));
  http->start(variables);
  return http;
}

}  // namespace perdure
