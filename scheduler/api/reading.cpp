// The routes that show runs.

#include "engine/commands/answers.hpp"
#include "scheduler/api/handlers.hpp"
#include "scheduler/api/run_filter.hpp"
#include "scheduler/views/events.hpp"
#include "scheduler/views/journal.hpp"
#include "scheduler/views/status.hpp"

namespace perdure {
namespace {

Result<StatusScope> take_status_scope(Inputs& inputs) {
  StatusScope scope{inputs.text("task")};
  for (const std::string& part : inputs.texts("omit").value_or(std::vector<std::string>())) {
    if (part != "instances" && part != "outputs")
      return Error{errors::kUsage, R"("omit" takes instances, outputs, or both with a comma)"};
    (part == "instances" ? scope.instances : scope.outputs) = false;
  }
  return scope;
}

Result<void> check_scope(const Run& run, const StatusScope& scope) {
  if (scope.task) PERDURE_TRY(run.find_task(*scope.task));
  return {};
}

}  // namespace

Result<void> list_runs(Service& service, Exchange& exchange) {
  PERDURE_ASSIGN(RunFilter filter, take_run_filter(exchange.inputs, service.runtime.loop().now()));
  PERDURE_TRY(take_page(exchange.inputs, filter));
  PERDURE_TRY(exchange.inputs.finish());
  service.reply_from_store(exchange, [&service, filter]() -> Result<Json> {
    const Store& store = service.runtime.store();
    PERDURE_ASSIGN(const RunPage page, read_page(store, filter));
    PERDURE_ASSIGN(const auto by_state, store.count(filter.dag));
    JsonArray runs;
    for (const RunSummary& summary : page.runs)
      runs.emplace_back(summary_view(summary, is_carried(service.runtime, summary)));
    JsonObject counts;
    for (const auto& [state, count] : by_state) {
      if (count > 0) counts[name_of(state)] = count;
    }
    return JsonObject{
        {"runs", std::move(runs)}, {"next_cursor", page.next_cursor}, {"counts", std::move(counts)}};
  });
  return {};
}

Result<void> get_run(Service& service, Exchange& exchange) {
  PERDURE_ASSIGN(const Duration wait, take_wait(exchange.inputs));
  PERDURE_ASSIGN(const StatusScope scope, take_status_scope(exchange.inputs));
  PERDURE_TRY(exchange.inputs.finish());
  const auto is_only_stored = [&service, exchange, wait, scope] {
    const LiveRun* live = service.runtime.loaded(exchange.ids[0]);
    if (live == nullptr) return true;
    if (const auto checked = check_scope(live->run, scope); checked) {
      service.reply_with_status(exchange, live->run, wait, 200, {}, scope);
    } else {
      service.reply_from_store(exchange, [error = checked.error()]() -> Result<Json> { return error; });
    }
    return false;
  };
  if (!is_only_stored()) return {};
  if (wait > Duration::zero() && is_carried(service.runtime, exchange.ids[0])) {
    service.reply_after_wait(exchange, exchange.ids[0], wait, 200, {}, scope);
    return {};
  }
  JsonObject from_outbox;
  service.notifier.add_to_status(from_outbox, exchange.ids[0]);
  const auto read = [id = exchange.ids[0], from_outbox, scope,
                     others = owner_of(service.runtime, exchange.ids[0])](RunReader& reader) -> Result<Json> {
    const auto run = reader.snapshot(id);
    if (!run && run.error().type != errors::kPurged) return run.error();
    if (!run) {
      PERDURE_ASSIGN(const StoredRun stored, reader.find(id));
      return purged_status_view(stored.summary);
    }
    PERDURE_TRY(check_scope(**run, scope));
    JsonObject status = status_view(**run, nullptr, scope, others);
    status.insert(from_outbox.begin(), from_outbox.end());
    return status;
  };
  service.reply_from_side(exchange, read, is_only_stored);
  return {};
}

Result<void> get_journal(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  service.reply_from_side(exchange, [ids = exchange.ids](RunReader& reader) -> Result<Json> {
    PERDURE_ASSIGN(const auto run, reader.snapshot(ids[0]));
    PERDURE_ASSIGN(Task* const task, run->find_task(ids[1]));
    PERDURE_TRY(reader.load_steps(*run, *task));
    return journal_view(*run, *task);
  });
  return {};
}

Result<void> get_logs(Service& service, Exchange& exchange) {
  const std::uint64_t after = exchange.inputs.number("after").value_or(0);
  PERDURE_TRY(exchange.inputs.finish());
  const bool active = is_carried(service.runtime, exchange.ids[0]);
  service.reply_from_side(exchange, [ids = exchange.ids, after, active](RunReader& reader) -> Result<Json> {
    PERDURE_ASSIGN(const auto run, reader.snapshot(ids[0]));
    PERDURE_ASSIGN(const Task* const task, run->find_task(ids[1]));
    JsonArray entries;
    const auto take = [&](const Run& then, const Record& record, std::uint64_t sequence) {
      if (record.task != task->number || sequence <= after) return;
      if (auto event = event_view(then, record, sequence)) entries.emplace_back(*std::move(event));
    };
    PERDURE_TRY(reader.retrace(run->id, task->number, take));
    return JsonObject{{"run_id", run->id},
                      {"task", task->id},
                      {"state", name_of(task->state())},
                      {"active", active},
                      {"entries", std::move(entries)}};
  });
  return {};
}

Result<void> get_interrupt(Service& service, Exchange& exchange) {
  PERDURE_TRY(exchange.inputs.finish());
  const auto id = parse_interrupt_id(exchange.ids[0]);
  if (!id) return no_such_interrupt(exchange.ids[0]);
  service.reply_from_side(exchange, [id](RunReader& reader) -> Result<Json> {
    PERDURE_ASSIGN(const auto run, reader.snapshot(id->first));
    PERDURE_TRY(task_to_answer(*run, id->second));
    return interrupt_view(*run, run->interrupts[id->second - 1]);
  });
  return {};
}

Result<void> list_interrupts(Service& service, Exchange& exchange) {
  RunFilter filter{.dag = exchange.inputs.text("dag"), .with_interrupts = true};
  PERDURE_TRY(take_page(exchange.inputs, filter));
  PERDURE_TRY(exchange.inputs.finish());
  service.reply_from_side(
      exchange, [&store = service.runtime.store(), filter](RunReader& reader) -> Result<Json> {
        PERDURE_ASSIGN(const RunPage page, read_page(store, filter));
        JsonArray interrupts;
        for (const RunSummary& summary : page.runs) {
          Run run(summary.id);
          if (const auto read = reader.load_state(run); !read) {
            if (read.error().type == errors::kPurged) continue;  // Since it was listed.
            return read.error();
          }
          for (const Interrupt& interrupt : run.interrupts) {
            if (!interrupt.closing) interrupts.emplace_back(interrupt_view(run, interrupt));
          }
        }
        return JsonObject{{"interrupts", std::move(interrupts)}, {"next_cursor", page.next_cursor}};
      });
  return {};
}

}  // namespace perdure
