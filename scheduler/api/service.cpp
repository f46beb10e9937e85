#include "scheduler/api/service.hpp"

#include <fmt/core.h>

#include "scheduler/views/status.hpp"

namespace perdure {

void Service::reply(const Exchange& exchange, const Json& body, int status) {
  runtime.when_durable([responder = exchange.responder, response = json_response(body, status)]() mutable {
    responder->send(std::move(response));
  });
}

void Service::reply_from_store(const Exchange& exchange, std::function<Result<Json>()> read) {
  runtime.when_durable([responder = exchange.responder, read = std::move(read)] {
    const Result<Json> body = read();
    responder->send(body ? json_response(*body) : refusal(body.error()));
  });
}

JsonObject Service::status_of(const LiveRun& live) const {
  return status_view(live.run, is_active(live.run.id));
}

bool Service::is_active(std::string_view run_id) const {
  const LiveRun* live = runtime.loaded(run_id);
  return live != nullptr && live->carried_on && !live->run.ending;
}

std::string changed_file_warning(const Run& run) {
  return fmt::format(
      "{} has changed, but the run keeps the definition it was given; `perdure clear {}` takes the new one",
      run.definitions.back().dag->source.path, run.id);
}

Result<void> get_health(Service& service, Exchange& exchange) {
  exchange.responder->send(json_response(JsonObject{{"status", "ok"}, {"daemon", service.is_daemon}}));
  return {};
}

Result<void> get_events(Service& service, Exchange& exchange) {
  EventFilter filter{exchange.inputs.text("run"), exchange.inputs.text("task")};
  PERDURE_TRY(exchange.inputs.finish());
  service.events.subscribe(std::move(filter), *exchange.responder);
  return {};
}

}  // namespace perdure
