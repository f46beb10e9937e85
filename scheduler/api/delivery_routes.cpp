// The routes that show what became of triggers' events, and give up those that are held.

#include "engine/dag/params.hpp"
#include "scheduler/api/change_log.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/services/triggers/trigger_services.hpp"
#include "scheduler/views/json_values.hpp"

namespace perdure {
namespace {

// A DAG that has left the folder may still have deliveries, and a misspelt one must not look as if it had
// none.
Result<std::optional<Error>> absence_of_dag(Catalog& catalog, const std::string& id) {
  const Result<std::shared_ptr<const Dag>> dag = catalog.find(id);
  if (dag) return std::optional<Error>();
  if (!check_id(id).empty()) return dag.error();
  return std::optional(dag.error());
}

Result<std::vector<std::string>> read_dags_with_events(const Store& store) {
  PERDURE_ASSIGN(auto dags, read_metadata_under(store, kTriggersPrefix));
  PERDURE_ASSIGN(auto holding, read_metadata_under(store, kHeldCountPrefix));
  dags.merge(holding);
  std::vector<std::string> ids;
  for (const auto& dag : dags) ids.push_back(dag.first);
  return ids;
}

}  // namespace

Result<void> list_deliveries(Exchange& exchange, Catalog& catalog, RequestReads& reads) {
  const std::optional<std::string> dag = exchange.inputs.text("dag");
  const std::string cursor = exchange.inputs.text("cursor").value_or("");
  PERDURE_ASSIGN(const std::size_t limit, take_limit(exchange.inputs));
  PERDURE_TRY(exchange.inputs.finish());
  if (cursor.size() > Limits::kNameBytes || cursor.find_first_not_of("0123456789-") != std::string::npos)
    return Error{errors::kUsage, "cursor must be the next_cursor of an earlier page"};
  PERDURE_ASSIGN(const auto absence, dag ? absence_of_dag(catalog, *dag) : std::optional<Error>());
  const auto read = [&store = reads.store(), dag, cursor, limit,
                     absence](RunReader& /*reader*/) -> Result<std::string> {
    PERDURE_ASSIGN(const auto dags, dag ? std::vector<std::string>(1, *dag) : read_dags_with_events(store));
    PERDURE_ASSIGN(DeliveryPage page, read_deliveries(store, dags, cursor, limit));
    JsonObject held;
    for (const std::string& each : dags) {
      PERDURE_ASSIGN(const std::size_t count, count_held_events(store, each));
      if (count > 0) held[each] = count;
    }
    if (absence && page.deliveries.empty() && held.empty()) return *absence;
    return to_json(JsonObject{{"deliveries", std::move(page.deliveries)},
                              {"held", std::move(held)},
                              {"next_cursor", json_or_null(page.next)}});
  };
  reads.request(kAnyThread, read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

Result<void> post_drop_held(Exchange& exchange, Catalog& catalog, TriggerServices& triggers,
                            ChangeLog& changes) {
  const std::optional<std::string> dag = exchange.inputs.text("dag");
  PERDURE_TRY(exchange.inputs.finish());
  if (!dag) return Error{errors::kUsage, R"(the request needs "dag", whose held events are to be dropped)"};
  PERDURE_ASSIGN(const auto absence, absence_of_dag(catalog, *dag));
  triggers.held_events().drop(*dag, [&changes, dag, absence, caller = exchange.caller,
                                     reply = exchange.reply](const Result<std::size_t>& dropped) {
    if (!dropped) return reply.refuse(dropped.error());
    if (*dropped == 0 && absence) return reply.refuse(*absence);
    if (*dropped > 0) changes.note(caller, "drop_held", *dag);
    reply.send(JsonObject{{"dag", *dag}, {"dropped", *dropped}});
  });
  return {};
}

}  // namespace perdure
