// The routes that show and pause the folder's DAGs.

#include <filesystem>

#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/views/json_values.hpp"
#include "scheduler/views/problems.hpp"

namespace perdure {
namespace {

// A file that has never been valid goes by its name, unless a DAG has that.
JsonObject dag_view(const Service& service, const std::string& path) {
  const Catalog& catalog = service.catalog;
  const Dag* running = catalog.dag_of(path);
  const Dag blank;
  const Dag& dag = running != nullptr ? *running : blank;
  const std::string stem = std::filesystem::path(path).stem().string();
  const Json pause = running != nullptr ? service.timetable.pause_of(dag.id) : Json();
  const Calendar& calendar = dag.calendar;
  JsonObject view{
      {"id", json_or_null(running != nullptr || catalog.has(stem) ? dag.id : stem)},
      {"file", path},
      {"runnable", running != nullptr},
      {"description", json_or_null(dag.description)},
      {"schedule", json_or_null(calendar.schedule ? calendar.schedule->text() : "")},
      {"timezone", calendar.zone.name()},
      {"catchup", calendar.catchup},
      {"paused", !pause.is_null()},
      {"paused_by", json_or_null(json_text(pause, "by"))},
      {"next_tick", json_of_time(running != nullptr ? service.timetable.next_tick(dag) : std::nullopt)},
      {"params", dag.params},
      {"tasks", dag.tasks.size()}};
  JsonArray& errors = view["errors"].emplace_array();
  for (const Problem& problem : catalog.errors_of(path)) errors.emplace_back(problem_view(problem));
  JsonArray& warnings = view["warnings"].emplace_array();
  for (const Problem& problem : catalog.files().at(path).problems) {
    if (problem.severity == Severity::kWarning) warnings.emplace_back(problem_view(problem));
  }
  return view;
}

Result<void> set_paused(Service& service, Exchange& exchange, bool paused) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(const auto dag, service.catalog.find(exchange.ids[0]));
  service.timetable.catch_up();
  if (service.timetable.set_paused(*dag, paused, exchange.caller)) {
    service.note_change(exchange, paused ? "pause" : "unpause", dag->id);
    service.runtime.when_durable([&service] { service.events.tell_of_dags(); });
  }
  service.reply(exchange, dag_view(service, dag->source.path));
  return {};
}

}  // namespace

Result<void> list_dags(Service& service, Exchange& exchange) {
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  const std::string cursor = exchange.inputs.text("cursor").value_or("");
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_TRY(service.catalog.load_remembered());
  service.timetable.catch_up();
  const auto& files = service.catalog.files();
  JsonArray dags;
  auto file = files.lower_bound(cursor);
  for (; file != files.end() && dags.size() < limit; ++file)
    dags.emplace_back(dag_view(service, file->first));
  service.reply(exchange, JsonObject{{"dags", std::move(dags)},
                                     {"next_cursor", file == files.end() ? Json() : Json(file->first)}});
  return {};
}

Result<void> get_dag(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(const auto dag, service.catalog.find(exchange.ids[0]));
  service.timetable.catch_up();
  service.reply(exchange, dag_view(service, dag->source.path));
  return {};
}

Result<void> post_pause(Service& service, Exchange& exchange) { return set_paused(service, exchange, true); }
Result<void> post_unpause(Service& service, Exchange& exchange) {
  return set_paused(service, exchange, false);
}

}  // namespace perdure
