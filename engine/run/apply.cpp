#include "engine/run/run.hpp"

namespace perdure {
namespace {

// Applies one record of the state channel.
class StateApplier {
 public:
  StateApplier(Run& run, const Record& record) : run_(run), record_(record) {}

  void operator()(const RunCreated& created) {
    run_.origin = created;
    run_.created_at = record_.time;
    run_.created_by = record_.actor;
    run_.facts = JsonObject{
        {"id", run_.id}, {"date", created.date}, {"scheduled_at", format_timestamp(created.scheduled_at)}};
  }

  void operator()(const DefinitionAdopted& adopted) {
    run_.definitions.push_back({adopted.dag, Json(adopted.params)});
    if (run_.definitions.size() > 1) return;
    for (const TaskDef& def : adopted.dag->tasks) add_task(def.id);
  }

  void operator()(const TaskAdded& added) { add_task(added.id); }

  void operator()(const TaskRemoved&) {
    task().removed = true;
    run_.linked = false;
    (*this)(TaskEnded{
        .state = TaskState::kSkipped, .reason = "it is no longer in the file", .usage = task().usage});
  }

  void operator()(const TaskQueued&) { move_to(TaskState::kQueued); }

  void operator()(const AttemptStarted&) {
    Task& started = task();
    if (!started.suspension) ++started.attempts;
    if (!started.started_at) started.started_at = record_.time;
    if (!started.inputs_at) started.inputs_at = run_.clock;
    if (!run_.started_at) run_.started_at = record_.time;
    started.running_since = record_.time;
    started.failure.reset();
    move_to(TaskState::kRunning);
  }

  void operator()(const AttemptSuspended& suspended) {
    task().suspension = suspended;
    task().usage = suspended.usage;
    move_to(TaskState::kQueued);
  }

  void operator()(const RetryScheduled& retry) {
    ++task().retries_used;
    task().retry_due = retry.due;
    end_attempt(retry.failure, retry.usage);
    move_to(TaskState::kUpForRetry);
  }

  void operator()(const TaskEnded& ended) {
    task().reason = ended.reason;
    task().ended_at = record_.time;
    end_attempt(ended.failure, ended.usage);
    move_to(ended.state, ended.output);
  }

  void operator()(const TaskReopened& reopened) {
    Task& again = task();
    if (reopened.cause <= ReopenCause::kClear) {
      again.retries_used = 0;
      again.usage_at_renewal = again.usage;
    }
    if (reopened.cause == ReopenCause::kRerun || reopened.cause == ReopenCause::kClear) {
      ++again.generation;
      again.inputs_at.reset();
    }
    if (reopened.cause == ReopenCause::kClear) give_latest_definition(again);
    end_attempt(std::nullopt, again.usage);
    again.reason.clear();
    again.started_at.reset();
    again.ended_at.reset();
    move_to(TaskState::kPending);
    run_.to_examine.push_back(&again);
    reopen_run();
  }

  void operator()(const InterruptRaised& raised) {
    const auto number = static_cast<std::uint32_t>(run_.interrupts.size() + 1);
    run_.interrupts.push_back({number, record_.task, raised, record_.time});
    task().open_interrupts.insert(number);
    ++run_.open_interrupts;
  }

  void operator()(const InterruptClosed& closed) {
    Interrupt& interrupt = run_.interrupts.at(closed.interrupt - 1);
    interrupt.closing = closed;
    interrupt.closed_by = record_.actor;
    interrupt.closed_at = record_.time;
    task().open_interrupts.erase(closed.interrupt);
    --run_.open_interrupts;
  }

  void operator()(const RunEnded& ended) {
    run_.ending = ended.state;
    run_.ended_at = record_.time;
  }

 private:
  Task& task() { return run_.task(record_.task); }

  void add_task(const std::string& id) {
    Task& added = run_.tasks.emplace_back();
    added.number = static_cast<TaskNumber>(run_.tasks.size());
    added.id = id;
    give_latest_definition(added);
    run_.tasks_by_id.emplace(added.id, &added);
    count(TaskState::kPending, 1);
    reopen_run();
  }

  void give_latest_definition(Task& given) {
    given.definition = &run_.definitions.back();
    given.def = &given.dag().tasks[given.dag().task_index.at(given.id)];
    given.removed = false;
    run_.linked = false;
  }

  void reopen_run() {
    run_.ending.reset();
    run_.ended_at.reset();
  }

  void end_attempt(const std::optional<Failure>& failure, const Usage& usage) {
    task().failure = failure;
    task().usage = usage;
    task().suspension.reset();
  }

  void count(TaskState state, int change) {
    run_.tasks_in_state[static_cast<std::size_t>(state)] += static_cast<std::uint32_t>(change);
    if (!has_ended(state)) run_.unfinished_tasks += static_cast<std::uint32_t>(change);
  }

  void move_to(TaskState state, std::shared_ptr<const Json> output = nullptr) {
    Task& moved = task();
    const TaskState before = moved.state();
    const bool was_excused = moved.is_excused();
    const bool excused =
        state == TaskState::kFailed && moved.def->allow_failure && moved.open_interrupts.empty();
    moved.history.push_back({++run_.clock, state, std::move(output), excused});
    count(before, -1);
    count(state, 1);
    if (!run_.linked || (!has_ended(before) && !has_ended(state))) return;
    for (Task* below : moved.downstream) {
      --below->upstream.slot(before, was_excused);
      ++below->upstream.slot(state, excused);
      run_.to_examine.push_back(below);
    }
    for (Task* reader : moved.readers) {
      reader->unfinished_reads += static_cast<int>(has_ended(before)) - static_cast<int>(has_ended(state));
      run_.to_examine.push_back(reader);
    }
  }

  Run& run_;
  const Record& record_;
};

}  // namespace

void apply(Run& run, const Record& record) {
  if (const auto* state = std::get_if<StateRecord>(&record.body)) {
    std::visit(StateApplier(run, record), *state);
  } else if (const auto* step = std::get_if<StepRecord>(&record.body)) {
    StepLog* steps = run.task(record.task).steps.get();
    PERDURE_CHECK(steps != nullptr);
    steps->apply(*step, record.time);
  }
}

}  // namespace perdure
