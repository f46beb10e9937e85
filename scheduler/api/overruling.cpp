// The routes of `cancel` and `mark`.

#include <fmt/core.h>

#include "engine/run/lifecycle.hpp"
#include "engine/run/mark.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/runtime/new_run.hpp"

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
  runtime.carry_on(*live);
  service.reply(exchange, service.status_of(live->run));
  return {};
}

}  // namespace

Result<void> post_cancel(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  PERDURE_ASSIGN(const auto live, service.runtime.open(exchange.ids[0]));
  const Run& run = live->run;
  if (run.ending && *run.ending != RunState::kCancelled) {
    return Error{errors::kConflict,
                 fmt::format("run {} has already ended as {}, so there is nothing to cancel", run.id,
                             name_of(*run.ending))};
  }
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
