// The routes for watching the process.

#include <fmt/format.h>

#include <algorithm>

#include "scheduler/api/event_hub.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/metrics.hpp"
#include "scheduler/api/openapi.hpp"
#include "scheduler/commands/host_mode.hpp"
#include "scheduler/commands/request_reads.hpp"

namespace perdure {

ApiResponse health_response(const Runtime& runtime, const HostMode& mode, bool is_local) {
  const Coordinator& coordinator = runtime.coordinator();
  // So that a load balancer turns to the others.
  if (coordinator.is_shared() && !is_local && runtime.draining())
    return refusal({errors::kStoreBusy, "this daemon is stopping; ask another"});
  return json_response(JsonObject{{"status", runtime.draining() ? "draining" : "ok"},
                                  {"daemon", mode.is_daemon || coordinator.has_daemon()}});
}

Result<void> get_health(Exchange& exchange, const Runtime& runtime, const HostMode& mode) {
  exchange.reply.responder().send(health_response(runtime, mode, !exchange.has_token));
  return {};
}

Result<void> get_metrics(Exchange& exchange, const Metrics& metrics, Runtime& runtime, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto count = [&store = reads.store()](RunReader& /*reader*/) { return read_stored_figures(store); };
  reads.request(kAnyThread, count,
                [&metrics, &runtime, reply = exchange.reply](const Result<StoredFigures>& stored) {
                  if (!stored) return reply.refuse(stored.error());
                  runtime.count_pools([&metrics, reply, figures = *stored](const auto& pools) {
                    if (!pools) return reply.refuse(pools.error());
                    reply.responder().send(
                        {200, metrics.render(figures, *pools), "text/plain; version=0.0.4; charset=utf-8"});
                  });
                });
  return {};
}

Result<void> get_openapi(Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  exchange.reply.send_read(std::string(openapi_document()));
  return {};
}

Result<void> get_events(Exchange& exchange, EventHub& events) {
  EventFilter filter{exchange.inputs.text("run"), exchange.inputs.text("task"),
                     exchange.has_token ? exchange.caller : "",
                     exchange.inputs.texts("type").value_or(std::vector<std::string>())};
  PERDURE_TRY(exchange.inputs.finish());
  const auto is_known = [](const std::string& type) { return std::ranges::count(kEventTypes, type) > 0; };
  if (!std::ranges::all_of(filter.types, is_known))
    return Error{errors::kUsage, fmt::format(R"("type" takes any of {})", fmt::join(kEventTypes, ", "))};
  if (!filter.run && std::ranges::count(filter.types, "delta") > 0)
    return Error{errors::kUsage, R"(the type "delta" needs a "run")"};
  events.subscribe(std::move(filter), exchange.reply);
  return {};
}

}  // namespace perdure
