// The routes of `fork` and `diff`.

#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_requests.hpp"
#include "scheduler/api/run_waits.hpp"
#include "scheduler/commands/dag_files.hpp"
#include "scheduler/commands/fork.hpp"
#include "scheduler/commands/host_mode.hpp"
#include "scheduler/commands/request_reads.hpp"
#include "scheduler/views/run_diff.hpp"

namespace perdure {

Result<void> post_fork(Exchange& exchange, const RunRequests& runs, const DagFiles& files,
                       RequestReads& reads, const HostMode& mode) {
  Inputs& inputs = exchange.inputs;
  const std::optional<std::string> run_id = inputs.text("run_id");
  std::optional<JsonObject> file = inputs.object("file");
  const std::optional<StepNumber> from_step = inputs.number("from_step");
  ForkRequest request{.params = inputs.object("params").value_or(JsonObject()),
                      .origin = {.from_step = from_step.value_or(kNoStep),
                                 .task = inputs.text("task").value_or(""),
                                 .pretend = inputs.object("pretend").value_or(JsonObject()),
                                 .live = inputs.texts("live").value_or(std::vector<std::string>())}};
  PERDURE_ASSIGN(StatusRequest status, take_status_request(exchange));
  PERDURE_ASSIGN(status.wait, take_wait(inputs));
  PERDURE_TRY(inputs.finish());
  if (from_step == kNoStep)
    return Error{errors::kUsage, "steps are numbered from 1, as `perdure journal` shows"};

  const auto start = [&runs, run_id, status, caller = exchange.caller,
                      room = mode.queue_size](Result<StartCommand> planned) {
    if (!planned) return status.reply.refuse(planned.error());
    planned->room = room;
    planned->makes_id = !run_id;
    runs.carry_out({run_id.value_or(""), caller, *std::move(planned)}, status);
  };
  auto plan = [&reads, start, source = exchange.ids[0],
               request = std::move(request)](Result<std::shared_ptr<const Dag>> dag) mutable {
    if (!dag) return start(dag.error());
    request.file = *std::move(dag);
    reads.request_about(
        source, [request](RunCopy& copy, RunReader& /*reader*/) { return plan_fork(copy.run(), request); },
        start);
  };
  if (file) {
    files.compile_submitted(*std::move(file), std::move(plan));
  } else {
    plan(std::shared_ptr<const Dag>());
  }
  return {};
}

Result<void> get_diff(Exchange& exchange, RequestReads& reads) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto read = [ids = exchange.ids](RunReader& reader) -> Result<std::string> {
    PERDURE_ASSIGN(JsonObject view, diff_view(reader, ids[0], ids[1]));
    return to_json(std::move(view));
  };
  reads.request(exchange.ids[0], read,
                [reply = exchange.reply](Result<std::string> text) { reply.send_read(std::move(text)); });
  return {};
}

}  // namespace perdure
