#include "scheduler/api/webhook_route.hpp"

#include "scheduler/api/reply.hpp"
#include "scheduler/services/triggers/trigger_services.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

ApiResponse webhook_refusal(const Error& error) {
  ApiResponse response = refusal(error);
  for (auto& [name, value] : response.headers) {
    if (name == "WWW-Authenticate") value = "Signature";
  }
  return response;
}

ApiResponse webhook_response(const Result<Webhooks::Receipt>& receipt) {
  if (!receipt) return webhook_refusal(receipt.error());
  if (receipt->text) return {200, *receipt->text, "text/plain; charset=utf-8"};
  return json_response(JsonObject{{"state", name_of(receipt->outcome.state)},
                                  {"run_id", json_or_null(receipt->outcome.run_id)}});
}

}  // namespace

std::optional<ApiResponse> screen_webhook(const ApiRequest& head, TriggerServices& triggers) {
  if (head.method != "POST") {
    ApiResponse response = error_response(405, {errors::kUsage, "a webhook takes only POST"});
    response.headers.emplace_back("Allow", "POST");
    return response;
  }
  const Result<void> passed = triggers.webhooks().screen(head);
  return passed ? std::nullopt : std::optional(webhook_refusal(passed.error()));
}

std::size_t most_webhook_bytes(const ApiRequest& head, TriggerServices& triggers) {
  return triggers.webhooks().most_body_bytes(head);
}

void serve_webhook(ApiRequest request, const std::shared_ptr<Responder>& responder, Runtime& runtime,
                   const Executor& executor, TriggerServices& triggers) {
  const auto answer = [&runtime, responder](const Result<Webhooks::Receipt>& receipt) {
    runtime.when_durable([responder, response = webhook_response(receipt)] { responder->send(response); });
  };
  Result<void> taken = executor.check_takes_work();
  if (taken) taken = triggers.webhooks().receive(std::move(request), answer);
  if (!taken) responder->send(webhook_refusal(taken.error()));
}

}  // namespace perdure
