// The routes that start a run, or let one go on.

#include <fmt/core.h>

#include "scheduler/api/handlers.hpp"
#include "scheduler/api/served_settings.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/runtime/task_actor.hpp"
#include "scheduler/services/store_owner.hpp"

namespace perdure {

Result<std::shared_ptr<const Dag>> submitted_dag(RunReader& reader, const Json& file) {
  const std::string path(json_text(file, "path"));
  const Json* content = json_member(file, "content");
  const Json* document = json_member(file, "document");
  if (!path.starts_with('/') || file.get_object().size() != 2 ||
      (document == nullptr && (content == nullptr || !content->is_string()))) {
    return Error{errors::kUsage,
                 R"("file" must have an absolute "path", and "content" (text) or "document" (JSON))"};
  }
  if (document == nullptr) return valid_dag(compile_dag(content->get_string(), path, path, read_input_file));
  auto restored = reader.restore({path, to_json(*document)});
  if (!restored) return Error{errors::kInvalidDag, restored.error().message};
  return restored;
}

Result<void> check_has_file(Service& service, std::string_view run_id, std::string_view advice) {
  Driver driver = Driver::kDag;
  if (const LiveRun* live = service.runtime.loaded(run_id)) {
    driver = live->run.origin.driver;
  } else {
    PERDURE_ASSIGN(const StoredRun stored, service.runtime.reader().find(run_id));
    driver = driver_of(stored.summary);
  }
  if (driver == Driver::kDag) return {};
  return Error{errors::kConflict,
               fmt::format("run {} belongs to a program that embeds the library; {}", run_id, advice)};
}

Result<void> post_run(Service& service, Exchange& exchange) {
  Inputs& inputs = exchange.inputs;
  RunRequest request{.id = inputs.text("run_id"),
                     .params = inputs.object("params").value_or(JsonObject()),
                     .date = inputs.text("date"),
                     .actor = exchange.caller,
                     .room = service.queue_size};
  const std::optional<std::string> dag_id = inputs.text("dag");
  std::optional<JsonObject> file = inputs.object("file");
  PERDURE_ASSIGN(const Duration wait, take_wait(inputs));
  PERDURE_TRY(inputs.finish());
  if (file && is_task_actor(exchange.caller))
    return refusal_of_descendant("to run a file, give it an admin's token, or a new folder with --data");
  if (file && exchange.role != Role::kAdmin) {
    return Error{errors::kForbidden,
                 R"(only an admin can submit a file, since it can run any command; name a "dag" instead)"};
  }
  if (file.has_value() == dag_id.has_value())
    return Error{errors::kUsage, R"(the request needs one of "dag" and "file")"};
  PERDURE_ASSIGN(request.dag, file ? submitted_dag(service.runtime.reader(), *std::move(file))
                                   : service.catalog.find(*dag_id));
  const std::shared_ptr<const Dag> dag = request.dag;
  if (const auto known = dag_id ? check_settings_are_known(service, *dag) : Result<void>(); !known) {
    // A run that exists has its settings.
    if (!request.id) return known.error();
    PERDURE_ASSIGN(const auto state, state_of_run(service.runtime, *request.id));
    if (!state) return known.error();
  }
  PERDURE_ASSIGN(const StartedRun started, start_run(service.runtime, std::move(request)));
  PERDURE_TRY(service.expiries.settle_overdue(*started.live));
  const Run& run = started.live->run;
  JsonObject more;
  if (!started.created && dag->source.document != run.definitions.back().dag->source.document)
    more["warnings"] = JsonArray{changed_file_warning(run)};
  service.reply_with_status(exchange, run, wait, started.created ? 201 : 200, std::move(more));
  return {};
}

Result<void> post_resume(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  // To release it is all that can be done for a program's run.
  const auto stored = service.runtime.reader().find(exchange.ids[0]);
  if (!stored || !is_held(stored->summary) || driver_of(stored->summary) == Driver::kDag) {
    PERDURE_TRY(check_has_file(service, exchange.ids[0],
                               "only that program has its tools, so call resume() there, with this id"));
    PERDURE_TRY(check_driver(service.runtime, Driver::kDag));
  }
  PERDURE_ASSIGN(const auto live, service.runtime.open(exchange.ids[0]));
  if (live->run.held)
    service.runtime.change(*live, exchange.caller,
                           [](Decision& decision) { decision.record(RunReleased{}); });
  PERDURE_TRY(service.expiries.settle_overdue(*live));
  service.runtime.drive(*live);
  service.reply(exchange, service.status_of(live->run));
  return {};
}

}  // namespace perdure
