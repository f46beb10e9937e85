// The routes for watching the process.

#include <fmt/format.h>

#include <algorithm>

#include "scheduler/api/handlers.hpp"
#include "scheduler/api/openapi.hpp"

namespace perdure {

ApiResponse health_response(const Service& service, bool is_local) {
  const Peers* peers = service.runtime.peers();
  // So that a load balancer turns to the others.
  if (peers != nullptr && !is_local && service.runtime.draining())
    return refusal({errors::kStoreBusy, "this daemon is stopping; ask another"});
  return json_response(
      JsonObject{{"status", service.runtime.draining() ? "draining" : "ok"},
                 {"daemon", service.is_daemon || (peers != nullptr && peers->has_daemon())}});
}

Result<void> get_health(Service& service, Exchange& exchange) {
  exchange.responder->send(health_response(service, !exchange.has_token));
  return {};
}

Result<void> get_metrics(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(std::string text, service.metrics.render(service.runtime, service.catalog));
  exchange.responder->send({200, std::move(text), "text/plain; version=0.0.4; charset=utf-8"});
  return {};
}

Result<void> get_openapi(Service& /*service*/, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  exchange.responder->send({200, std::string(openapi_document())});
  return {};
}

Result<void> get_events(Service& service, Exchange& exchange) {
  EventFilter filter{exchange.inputs.text("run"), exchange.inputs.text("task"),
                     exchange.has_token ? exchange.caller : "",
                     exchange.inputs.texts("type").value_or(std::vector<std::string>())};
  PERDURE_TRY(exchange.inputs.finish());
  const auto is_known = [](const std::string& type) { return std::ranges::count(kEventTypes, type) > 0; };
  if (!std::ranges::all_of(filter.types, is_known))
    return Error{errors::kUsage, fmt::format(R"("type" takes any of {})", fmt::join(kEventTypes, ", "))};
  service.events.subscribe(std::move(filter), *exchange.responder);
  return {};
}

}  // namespace perdure
