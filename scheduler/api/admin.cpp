// The routes of `cancel` and `mark`.

#include <fmt/core.h>

#include "engine/commands/lifecycle.hpp"
#include "engine/commands/mark.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/runtime/new_run.hpp"
#include "scheduler/views/dry_run.hpp"

namespace perdure {
namespace {

Result<void> mark_when_stopped(Service& service, const Exchange& exchange, const Runtime::RunHandle& live,
                               Task& task, const MarkRequest& request) {
  Runtime& runtime = service.runtime;
  PERDURE_ASSIGN(const std::vector<Task*> tasks, plan_mark(live->run, task, request));
  const auto again = [&service, exchange, live, &task, request] {
    return mark_when_stopped(service, exchange, live, task, request);
  };
  if (service.must_stop_first(exchange, *live, tasks, again)) return {};
  for (Task* each : tasks) PERDURE_TRY(runtime.reader().load_steps(live->run, *each));
  runtime.change(*live, exchange.caller, [&](Decision& decision) { mark(decision, tasks, request); });
  runtime.drive(*live);
  service.reply(exchange, service.status_of(live->run));
  return {};
}

Result<void> check_can_cancel(const Run& run) {
  if (!run.ending || *run.ending == RunState::kCancelled) return {};
  return Error{errors::kConflict, fmt::format("run {} has already ended as {}, so there is nothing to cancel",
                                              run.id, name_of(*run.ending))};
}

Result<Json> forecast_cancel(Runtime& runtime, const std::string& run_id) {
  PERDURE_ASSIGN(const auto copy, copy_for_dry_run(runtime, run_id));
  PERDURE_TRY(check_can_cancel(*copy));
  std::vector<const Task*> stopped;
  for (Task& task : copy->tasks) {
    if (task.is_group() || copy->ending || (has_ended(task.state()) && task.open_interrupts.empty()))
      continue;
    PERDURE_TRY(runtime.reader().load_steps(*copy, task));
    stopped.push_back(&task);
  }
  return cancel_dry_run_view(*copy, stopped);
}

}  // namespace

Result<void> post_cancel(Service& service, Exchange& exchange) {
  const bool dry_run = exchange.inputs.flag("dry_run");
  PERDURE_TRY(exchange.inputs.finish());
  if (dry_run) {
    service.reply_from_store(
        exchange, [&service, id = exchange.ids[0]] { return forecast_cancel(service.runtime, id); });
    return {};
  }
  PERDURE_ASSIGN(const auto live, service.runtime.open(exchange.ids[0]));
  PERDURE_TRY(check_can_cancel(live->run));
  service.runtime.change(*live, exchange.caller,
                         [](Decision& decision) { stop_run(decision, StopCause::kCancelled); });
  service.reply(exchange, service.status_of(live->run));
  return {};
}

Result<void> post_mark(Service& service, Exchange& exchange) {
  Inputs& inputs = exchange.inputs;
  MarkRequest request{from_name<TaskState>(inputs.text("state").value_or("")).value_or(TaskState::kPending),
                      inputs.any("output"), inputs.text("note").value_or("")};
  PERDURE_TRY(inputs.finish());
  PERDURE_ASSIGN(const auto live, service.runtime.open(exchange.ids[0]));
  PERDURE_TRY(check_driver(service.runtime, live->run.origin.driver));
  PERDURE_ASSIGN(Task* const task, live->run.find_task(exchange.ids[1]));
  const Operators& operators = service.runtime.operators();
  request.note = operators.mask(task->dag(), std::move(request.note));
  if (request.output) {
    const std::string masked = operators.mask(task->dag(), to_json(*request.output));
    auto value = parse_json(masked, Limits::kValueNesting);
    request.output.emplace(value ? *std::move(value) : Json(masked));
  }
  PERDURE_TRY(service.expiries.settle_overdue(*live));
  return mark_when_stopped(service, exchange, live, *task, request);
}

}  // namespace perdure
