// The routes of `retry` and `clear`.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "engine/commands/lifecycle.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/state/graph_walk.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/served_settings.hpp"
#include "scheduler/runtime/dag_file.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/views/dry_run.hpp"

namespace perdure {
namespace {

struct ReopenOrder {
  bool is_clear = false;
  bool dry_run = false;
  ReopenRequest request;
};

ReopenOrder take_reopen_order(Inputs& inputs, bool is_clear) {
  ReopenOrder order{is_clear,
                    inputs.flag("dry_run"),
                    {.task = inputs.text("task"), .downstream = inputs.flag("downstream")}};
  ReopenRequest& request = order.request;
  if (inputs.is_boolean("repeat_effects")) {
    if (inputs.flag("repeat_effects")) request.repeat_effects.emplace();
  } else if (auto tools = inputs.texts("repeat_effects"); tools && !tools->empty()) {
    request.repeat_effects = std::move(tools);
  }
  if (is_clear) {
    request.upstream = inputs.flag("upstream");
    request.only_failed = inputs.flag("only_failed");
    request.from_step = inputs.number("from_step");
  }
  return order;
}

Result<ReopenPlan> checked_plan(Service& service, Run& run, const ReopenOrder& order) {
  ReopenRequest request = order.request;
  if (order.is_clear) {
    PERDURE_ASSIGN(request.file, file_as_it_is_now(service, run));
  }
  PERDURE_ASSIGN(ReopenPlan plan, prepare_reopen(service.runtime, run, std::move(request)));
  if (order.is_clear) PERDURE_TRY(check_settings_are_known(service, *plan.request.file, plan.request.env));
  return plan;
}

// Tasks that are about to run on a definition other than the file's.
JsonArray warnings_for(Service& service, const Run& run, const ReopenPlan& plan) {
  if (run.origin.driver != Driver::kDag) return {};
  std::set<const Dag*> kept;
  if (plan.request.file) {
    const std::vector<Task*> cleared = plan.tasks();
    const std::set<const Task*> adopting(cleared.begin(), cleared.end());
    for (const Task* task : tasks_below(cleared)) {
      if (!adopting.contains(task) && !task->removed && !task->started_at) kept.insert(&task->dag());
    }
  } else {
    for (const Task* task : plan.tasks()) kept.insert(&task->dag());
  }
  const auto file = plan.request.file ? plan.request.file : file_as_it_is_now(service, run);
  const auto is_current = [&](const Dag* dag) {
    return file && dag->source.document == (*file)->source.document;
  };
  if (std::ranges::all_of(kept, is_current)) return {};
  if (!plan.request.file) return {changed_file_warning(run)};
  return {
      "the file has changed, and the tasks below keep the definition they were given; --downstream clears "
      "them too"};
}

Result<Json> forecast(Service& service, const std::string& run_id, const ReopenOrder& order) {
  Runtime& runtime = service.runtime;
  PERDURE_ASSIGN(const auto copy, copy_for_dry_run(runtime, run_id));
  PERDURE_ASSIGN(const ReopenPlan plan, checked_plan(service, *copy, order));
  JsonArray warnings = warnings_for(service, *copy, plan);
  JsonObject view = dry_run_view(*copy, plan, runtime.loop().now());
  view["warnings"] = std::move(warnings);
  return view;
}

Result<void> carry_out(Service& service, const Exchange& exchange, const Runtime::RunHandle& live,
                       const ReopenOrder& order) {
  Runtime& runtime = service.runtime;
  PERDURE_ASSIGN(const ReopenPlan plan, checked_plan(service, live->run, order));
  const auto again = [&service, exchange, live, order] { return carry_out(service, exchange, live, order); };
  if (service.must_stop_first(exchange, *live, plan.tasks(), again)) return {};
  JsonArray warnings = warnings_for(service, live->run, plan);
  runtime.change(*live, exchange.caller, [&](Decision& decision) { reopen(decision, plan); });
  runtime.drive(*live);
  JsonObject status = service.status_of(live->run);
  if (!warnings.empty()) status["warnings"] = std::move(warnings);
  service.reply(exchange, std::move(status));
  return {};
}

Result<void> post_reopen(Service& service, Exchange& exchange, bool is_clear) {
  const ReopenOrder order = take_reopen_order(exchange.inputs, is_clear);
  PERDURE_TRY(exchange.inputs.finish());
  if (is_clear) {
    PERDURE_TRY(
        check_has_file(service, exchange.ids[0],
                       "it has no file to take anew, so start another run there, or if this one failed, "
                       "run `perdure retry` and resume it there"));
  }
  if (order.dry_run) {
    service.reply_from_store(
        exchange, [&service, id = exchange.ids[0], order] { return forecast(service, id, order); });
    return {};
  }
  PERDURE_ASSIGN(const auto live, service.runtime.open(exchange.ids[0]));
  PERDURE_TRY(check_driver(service.runtime, live->run.origin.driver));
  PERDURE_TRY(service.expiries.settle_overdue(*live));
  return carry_out(service, exchange, live, order);
}

}  // namespace

Result<std::shared_ptr<const Dag>> file_as_it_is_now(Service& service, const Run& run) {
  const std::string& path = run.definitions.back().dag->source.path;
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return valid_dag(load_dag_file(path));
  const auto moved = service.catalog.find(run.origin.dag);
  return valid_dag(load_dag_file(moved ? (*moved)->source.path : path));
}

Result<std::unique_ptr<Run>> copy_for_dry_run(Runtime& runtime, const std::string& run_id) {
  PERDURE_ASSIGN(auto copy, runtime.reader().snapshot(run_id));
  copy->keys = &runtime.keys();
  if (runtime.loaded(run_id) == nullptr && owner_of(runtime, run_id).owner.empty()) {
    Decision recovery(*copy, runtime.loop().now());
    for (Task& task : copy->tasks) {
      if (task.is_working()) recover_task(recovery, task);
    }
    settle(recovery);
  }
  return copy;
}

Result<ReopenPlan> prepare_reopen(Runtime& runtime, Run& run, ReopenRequest request) {
  if (request.file) {
    // Whoever clears may lack a variable that the run was given. It keeps that value, not its default.
    Environment::Variables variables = *runtime.environment().snapshot();
    if (const JsonObject* stored = run.definitions.back().env.if_object()) {
      for (const auto& setting : *stored)
        variables.emplace(std::string(setting.key()), json_to_text(setting.value()));
    }
    PERDURE_ASSIGN(request.env, read_settings(request.file->secret_names, variables));
  }
  PERDURE_ASSIGN(ReopenPlan plan, plan_reopen(run, std::move(request)));
  for (Task* task : plan.journals()) PERDURE_TRY(runtime.reader().load_steps(run, *task));
  PERDURE_TRY(check_reopen(run, plan));
  return plan;
}

Result<void> post_retry(Service& service, Exchange& exchange) {
  return post_reopen(service, exchange, false);
}
Result<void> post_clear(Service& service, Exchange& exchange) { return post_reopen(service, exchange, true); }

}  // namespace perdure
