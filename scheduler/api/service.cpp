#include "scheduler/api/service.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

constexpr const char* kQueueSizeCell = "serve/queue_size";

}  // namespace

Service::Service(Runtime& owner)
    : runtime(owner),
      events(owner),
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
  pools.follow([this](const std::string& name) { size_pool(name); });
  timetable.on_pause_elsewhere([this] { events.tell_of_dags(); });
  if (Peers* peers = runtime.peers()) {
    changes_noted =
        peers->self() % 100'000 * 100'000;  // So that two processes' changes of one moment differ.
    peers->on({kRevokedTopic}, [this](const std::string& token) { turn_away(token); });
  }
}

Result<void> Service::load() {
  PERDURE_TRY(tokens.load());
  PERDURE_TRY(pools.load());
  PERDURE_TRY(retention.load());
  for (const std::string& name : pools.names()) size_pool(name);
  PERDURE_ASSIGN(const Json of_daemons, runtime.cells().get(kQueueSizeCell));
  if (of_daemons.is_int64() && runtime.peers() != nullptr)
    queue_size = static_cast<std::size_t>(of_daemons.get_int64());
  return {};
}

Result<void> Service::size_queue(std::size_t size) {
  queue_size = size;
  if (runtime.peers() == nullptr) return {};
  return runtime.cells().edit(kQueueSizeCell, [size](const Json& /*before*/) { return Json(size); });
}

void Service::size_pool(const std::string& name) {
  boost::json::error_code ignored;
  runtime.steer([&](Dispatcher& dispatcher) {
    dispatcher.size_pool(name, pools.get(name).to_number<std::size_t>(ignored));
  });
}

void Service::turn_away(std::string_view token) {
  events.end_streams_of(token);
  waits.refuse_those_of(token);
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
  const bool is_here = is_carried_here(runtime, run.id);
  JsonObject status = status_view(run, is_here ? &runtime.dispatcher() : nullptr, scope,
                                  is_here || run.rests() ? RunOwner() : owner_of(runtime, run.id));
  notifier.add_to_status(status, run.id);
  return status;
}

void Service::reply_with_status(const Exchange& exchange, const Run& run, Duration wait, int status,
                                JsonObject more, StatusScope scope) {
  if (wait > Duration::zero() && is_carried(runtime, run.id)) {
    reply_after_wait(exchange, run.id, wait, status, std::move(more), std::move(scope));
    return;
  }
  JsonObject view = status_of(run, scope);
  view.insert(more.begin(), more.end());
  reply(exchange, std::move(view), status);
}

void Service::reply_after_wait(const Exchange& exchange, const std::string& run_id, Duration wait, int status,
                               JsonObject more, StatusScope scope) {
  waits.add(exchange, run_id, wait,
            [this, exchange = Exchange{.responder = exchange.responder}, status, more = std::move(more),
             scope = std::move(scope)](const Run& then) {
              reply_with_status(exchange, then, {}, status, more, scope);
            });
}

std::string changed_file_warning(const Run& run) {
  return fmt::format(
      "{} has changed, but the run keeps the definition it was given; `perdure clear {}` takes the new one",
      run.definitions.back().dag->source.path, run.id);
}

}  // namespace perdure
