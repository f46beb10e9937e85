#include "scheduler/api/service.hpp"

#include <fmt/core.h>

namespace perdure {

Service::Service(Runtime& owner)
    : runtime(owner),
      waits(owner),
      notifier(owner),
      metrics(notifier),
      tokens(owner),
      pools(owner, "pool/"),
      timetable(owner),
      expiries(owner),
      upkeep(owner),
      purger(owner, upkeep, notifier, expiries),
      retention(owner, purger),
      catalog(owner, timetable, retention) {
  runtime.observe(expiries);
  runtime.observe(notifier);
  runtime.observe(events);
  runtime.observe(waits);
  runtime.observe(metrics);
  runtime.observe(timetable);
  runtime.observe(retention);
}

Result<void> Service::load() {
  PERDURE_TRY(tokens.load());
  PERDURE_TRY(pools.load());
  PERDURE_TRY(retention.load());
  runtime.steer([this](Dispatcher& dispatcher) {
    boost::json::error_code ignored;
    for (const std::string& name : pools.names())
      dispatcher.size_pool(name, pools.get(name).to_number<std::size_t>(ignored));
  });
  return {};
}

void Service::note_change(const Exchange& exchange, std::string_view action, std::string_view subject) {
  runtime.write(change_cell(runtime.loop().now(), ++changes_noted, exchange.caller, action, subject));
}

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

void Service::reply_from_side(const Exchange& exchange, std::function<Result<Json>(RunReader&)> read,
                              std::function<bool()> stands) {
  SideReader::Read whole = [responder = exchange.responder, read = std::move(read),
                            stands = std::move(stands)](RunReader& reader) {
    const Result<Json> body = read(reader);
    return [responder, stands, response = body ? json_response(*body) : refusal(body.error())]() mutable {
      if (!stands || stands()) responder->send(std::move(response));
    };
  };
  read_when_durable(runtime, side_reader, std::move(whole));
}

bool Service::must_stop_first(const Exchange& exchange, LiveRun& live, std::vector<Task*> tasks,
                              std::function<Result<void>()> again) {
  std::erase_if(tasks, [](const Task* task) { return !task->attempt; });
  if (tasks.empty()) return false;
  runtime.stop_tasks(live, std::move(tasks), [responder = exchange.responder, again = std::move(again)] {
    if (const auto done = again(); !done) responder->send(refusal(done.error()));
  });
  return true;
}

JsonObject Service::status_of(const Run& run, const StatusScope& scope) const {
  JsonObject status = status_view(run, is_active(run.id) ? &runtime.dispatcher() : nullptr, scope);
  notifier.add_to_status(status, run.id);
  return status;
}

void Service::reply_with_status(const Exchange& exchange, const Run& run, Duration wait, int status,
                                JsonObject more, StatusScope scope) {
  auto answer = [this, exchange = Exchange{.responder = exchange.responder}, status, more = std::move(more),
                 scope = std::move(scope)](const Run& then) {
    JsonObject view = status_of(then, scope);
    view.insert(more.begin(), more.end());
    reply(exchange, std::move(view), status);
  };
  if (wait > Duration::zero() && is_active(run.id)) {
    waits.add(exchange, run.id, wait, std::move(answer));
  } else {
    answer(run);
  }
}

bool Service::is_active(std::string_view run_id) const {
  const LiveRun* live = runtime.loaded(run_id);
  return live != nullptr && live->carried_on && !live->run.rests();
}

std::string changed_file_warning(const Run& run) {
  return fmt::format(
      "{} has changed, but the run keeps the definition it was given; `perdure clear {}` takes the new one",
      run.definitions.back().dag->source.path, run.id);
}

}  // namespace perdure
