// The routes that show and pause the folder's DAGs.

#include <filesystem>

#include "scheduler/api/change_log.hpp"
#include "scheduler/api/event_hub.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/services/catalog.hpp"
#include "scheduler/views/json_values.hpp"
#include "scheduler/views/problems.hpp"
#include "scheduler/views/triggers.hpp"

namespace perdure {
namespace {

// A file that has never been valid goes by its name, unless a DAG has that.
JsonObject dag_view(const Catalog& catalog, const Timetable& timetable, const std::string& path) {
  const Dag* running = catalog.dag_of(path);
  const Dag blank;
  const Dag& dag = running != nullptr ? *running : blank;
  const std::string stem = std::filesystem::path(path).stem().string();
  const Json pause = running != nullptr ? timetable.pause_of(dag.id) : Json();
  const Calendar& calendar = dag.calendar;
  JsonObject view{{"id", json_or_null(running != nullptr || catalog.has(stem) ? dag.id : stem)},
                  {"file", path},
                  {"runnable", running != nullptr},
                  {"description", json_or_null(dag.description)},
                  {"schedule", json_or_null(calendar.schedule ? calendar.schedule->text() : "")},
                  {"timezone", calendar.zone.name()},
                  {"catchup", calendar.catchup},
                  {"paused", !pause.is_null()},
                  {"paused_by", json_or_null(json_text(pause, "by"))},
                  {"next_tick", json_of_time(running != nullptr ? timetable.next_tick(dag) : std::nullopt)},
                  {"triggers", triggers_view(dag)},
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

void show_dag(const Reply& reply, const Catalog& catalog, const Timetable& timetable, const Dag& dag) {
  if (catalog.files().contains(dag.source.path))
    return reply.send(dag_view(catalog, timetable, dag.source.path));
  reply.refuse({errors::kNotFound, "the file of DAG " + dag.id + " has just gone"});
}

Result<void> set_paused(Exchange& exchange, Catalog& catalog, Timetable& timetable, ChangeLog& changes,
                        Runtime& runtime, EventHub& events, bool paused) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(const auto dag, catalog.find(exchange.ids[0]));
  timetable.catch_up([&catalog, &timetable, &changes, &runtime, &events, dag, paused,
                      caller = exchange.caller, reply = exchange.reply] {
    if (timetable.set_paused(*dag, paused, caller)) {
      changes.note(caller, paused ? "pause" : "unpause", dag->id);
      runtime.when_durable([&events] { events.tell_of_dags(); });
    }
    show_dag(reply, catalog, timetable, *dag);
  });
  return {};
}

}  // namespace

Result<void> list_dags(Exchange& exchange, Catalog& catalog, Timetable& timetable) {
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  const std::string cursor = exchange.inputs.text("cursor").value_or("");
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_TRY(catalog.load_remembered());
  timetable.catch_up([&catalog, &timetable, cursor, limit, reply = exchange.reply] {
    const auto& files = catalog.files();
    JsonArray dags;
    auto file = files.lower_bound(cursor);
    for (; file != files.end() && dags.size() < limit; ++file)
      dags.emplace_back(dag_view(catalog, timetable, file->first));
    reply.send(JsonObject{{"dags", std::move(dags)},
                          {"next_cursor", file == files.end() ? Json() : Json(file->first)}});
  });
  return {};
}

Result<void> get_dag(Exchange& exchange, Catalog& catalog, Timetable& timetable) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(const auto dag, catalog.find(exchange.ids[0]));
  timetable.catch_up(
      [&catalog, &timetable, dag, reply = exchange.reply] { show_dag(reply, catalog, timetable, *dag); });
  return {};
}

Result<void> post_pause(Exchange& exchange, Catalog& catalog, Timetable& timetable, ChangeLog& changes,
                        Runtime& runtime, EventHub& events) {
  return set_paused(exchange, catalog, timetable, changes, runtime, events, true);
}

Result<void> post_unpause(Exchange& exchange, Catalog& catalog, Timetable& timetable, ChangeLog& changes,
                          Runtime& runtime, EventHub& events) {
  return set_paused(exchange, catalog, timetable, changes, runtime, events, false);
}

}  // namespace perdure
