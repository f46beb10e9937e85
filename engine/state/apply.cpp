#include "engine/state/run.hpp"

#include "engine/state/instance_facts.hpp"

#include <algorithm>

namespace perdure {
namespace {

// Applies one record of the state channel.
class StateApplier {
 public:
  StateApplier(Run& run, const Record& record) : run_(run), record_(record) {}

  void operator()(const RunCreated& created) {
    run_.origin = created;
    run_.own_backfill_runs = created.backfill_runs;
    run_.created_at = run_.queued_at = record_.time;
    run_.created_by = record_.actor;
    run_.facts = facts_of(run_.id, created);
  }

  void operator()(const DefinitionAdopted& adopted) {
    run_.definitions.push_back(
        {run_.definitions.size(), adopted.dag, Json(adopted.params), Json(adopted.env), adopted.strict});
    if (run_.definitions.size() > 1) return;
    for (const TaskDef& def : adopted.dag->tasks) give_latest_definition(add_task(def.id));
  }

  void operator()(const TaskAdded& added) {
    give_latest_definition(add_task(added.id));
    reopen_run();
  }

  void operator()(const TaskRemoved&) {
    task().removed = true;
    task().is_voided = false;
    run_.linked = false;
    (*this)(TaskEnded{
        .state = TaskState::kSkipped, .reason = "it is no longer in the file", .usage = task().usage});
  }

  void operator()(const TaskQueued&) { move_to(TaskState::kQueued); }

  void operator()(const TaskExpanded& expanded) {
    Task& group = task();
    note_start(group);
    if (!expanded.items.empty()) {
      for (Task* instance : std::exchange(group.listed, {})) instance->is_listed = false;
      ++group.last_list;
      for (const ListedItem& listed : expanded.items) list_instance(group, listed);
      find_predecessors(group);
    }
    for (Task* instance : group.instances) {
      // A cancelled instance comes back only when it, or its whole task, is retried or cleared.
      const bool stays = instance->state() == TaskState::kCancelled ||
                         (!instance->is_listed && instance->state() == TaskState::kSkipped);
      if (instance->has_not_run() && !stays) make_pending(*instance);
      const bool is_behind =
          instance->def == nullptr || instance->definition->number < group.definition->number;
      if (!is_behind || instance->state() != TaskState::kPending || instance->inputs_at) continue;
      instance->definition = group.definition;
      instance->def = group.def;
    }
    move_to(TaskState::kRunning);
  }

  void operator()(const AttemptStarted&) {
    Task& started = task();
    if (!started.suspension) ++started.attempts;
    note_start(started);
    if (!run_.running_since) run_.running_since = record_.time;
    run_.lacks_place = false;
    if (!run_.started_at) run_.started_at = record_.time;
    started.running_since = record_.time;
    started.failure.reset();
    move_to(TaskState::kRunning);
  }

  void operator()(const AttemptSuspended& suspended) {
    task().suspension = suspended;
    task().replay_saves = suspended.crashes > 0;
    task().usage = suspended.usage;
    task().failure = suspended.failure;
    const TaskState unless_waiting = suspended.next_poll ? TaskState::kUpForRetry : TaskState::kQueued;
    move_to(suspended.waits ? TaskState::kWaiting : unless_waiting);
    if (task().state() == TaskState::kUpForRetry) begin_wait(WaitKind::kTime, suspended.next_poll);
  }

  void operator()(const StepsReplayed& replayed) { task().saved += replayed.usage; }

  void operator()(const TaskHeld& held) {
    end_attempt(std::nullopt, held.usage);
    move_to(TaskState::kWaiting);
  }

  void operator()(const RetryScheduled& retry) {
    ++task().retries_used;
    end_attempt(retry.failure, retry.usage);
    move_to(TaskState::kUpForRetry);
    begin_wait(WaitKind::kTime, retry.due);
  }

  void operator()(const TaskEnded& ended) {
    task().reason = ended.reason;
    task().ended_at = record_.time;
    task().marked = ended.marked;
    task().out_of_time = run_.stop == StopCause::kTimedOut;
    end_attempt(ended.failure, ended.usage);
    leave_session();
    move(task(), ending_of(task(), ended));
    if (ended.marked || ended.state == TaskState::kSuccess) task().deferred_at.reset();
    if (ended.state == TaskState::kSuccess) task().is_voided = false;
    if (!ended.marked) return;
    if (ended.state != TaskState::kFailed) task().is_voided = false;
    run_.undo.reset();
    reopen_run();
  }

  void operator()(const TaskReopened& reopened) {
    Task& again = task();
    // It may now have to wait for a task above it that needs the same session.
    if (reopened.cause != ReopenCause::kAnswered) leave_session();
    if (reopened.cause == ReopenCause::kDeferred) again.deferred_at = again.history.back().since;
    if (reopened.cause <= ReopenCause::kClear || reopened.cause == ReopenCause::kRedo) {
      run_.undo.reset();
      again.is_voided = false;
      again.retries_used = 0;
      if (!reopened.unasked) ++again.renewals;
      again.replay_saves = true;
      again.usage_at_renewal = again.usage;
      if (run_.running_since) run_.running_since = record_.time;
      run_.time_used = {};
      if (run_.ending && run_.origin.parent)
        run_.origin.parent->joined.wait_deadline = run_.origin.parent->joined.run_deadline = {};
    }
    const bool is_rerun = reopened.cause == ReopenCause::kRerun || reopened.cause == ReopenCause::kClear;
    if (is_rerun) ++again.reruns;
    if (is_rerun || reopened.cause == ReopenCause::kRedo) {
      ++again.generation;
      again.deferred_at.reset();
      drop_inputs(again);
      for (Task* instance : again.instances) instance->has_acted = false;
      for (const TaskNumber instance : reopened.acted) run_.task(instance).has_acted = true;
    }
    if (reopened.backfill_runs > 0) run_.origin.backfill_runs = reopened.backfill_runs;
    if (reopened.cause == ReopenCause::kClear) give_latest_definition(again);
    make_pending(again);
    reopen_run();
  }

  void operator()(const InterruptRaised& raised) {
    const auto number = static_cast<std::uint32_t>(run_.interrupts.size() + 1);
    const WaitId wait = begin_wait(wait_kind_of(raised.kind), raised.expires_at, number);
    run_.interrupts.push_back({number, record_.task, wait, raised, record_.time});
    ++run_.open_interrupts;
  }

  void operator()(const ApprovalGiven& given) {
    Interrupt& interrupt = run_.interrupts.at(given.interrupt - 1);
    if (given.arguments) {
      interrupt.edit.emplace(*given.arguments);
      interrupt.voided = std::exchange(interrupt.approvals, {});
    }
    interrupt.approvals.push_back({record_.actor, record_.time, given.note, given.by});
  }

  void operator()(const InterruptClosed& closed) {
    Interrupt& interrupt = run_.interrupts.at(closed.interrupt - 1);
    interrupt.closing = closed;
    interrupt.closed_by = record_.actor;
    interrupt.closed_at = record_.time;
    end_wait(task(), interrupt.wait);
    --run_.open_interrupts;
  }

  void operator()(const InterruptExpired& expired) {
    Interrupt& interrupt = run_.interrupts.at(expired.interrupt - 1);
    interrupt.expired = true;
    drop_deadline(task(), interrupt.wait);
  }

  void operator()(const WaitBegan& began) {
    const auto number = static_cast<std::uint32_t>(run_.event_waits.size() + 1);
    WaitKind kind = began.child.empty() ? WaitKind::kSignal : WaitKind::kChild;
    if (began.target.as<SleepWait>() != nullptr) kind = WaitKind::kSleep;
    const WaitId wait = begin_wait(kind, began.deadline);
    task().waits.at(wait).event = number;
    count(run_.event_waits.emplace_back(EventWait{number, record_.task, wait, began, record_.time}), 1);
    if (began.target.is_callback) task().abandoned_callback.reset();
    if (kind != WaitKind::kChild) return;
    const auto [link, is_new] = run_.children.try_emplace(began.child, ChildLink{record_.task});
    if (is_new) task().children.push_back(began.child);
    link->second.wait = number;
  }

  void operator()(const WaitChanged& changed) {
    EventWait& wait = run_.event_wait(changed.wait);
    count(wait, -1);
    wait.phase = changed.phase;
    wait.reason = changed.reason;
    count(wait, 1);
    if (changed.phase == WaitPhase::kEnding) drop_deadline(task(), wait.wait);
  }

  void operator()(const WaitEnded& ended) {
    EventWait& wait = run_.event_wait(ended.wait);
    count(wait, -1);
    wait.end = ended.cause;
    if (wait.began.target.is_callback && !wait.began.is_in_doubt && ended.cause == WaitEnd::kWithdrawn)
      task().abandoned_callback = ended.wait;
    end_wait(task(), wait.wait);
  }

  void operator()(const ChildUsage& used) {
    task().children_usage += used.usage.since(std::exchange(run_.children.at(used.child).usage, used.usage));
  }

  void operator()(const ParentJoined& joined) {
    // What the parent did with the output stands until it has undone the child. A clear takes nothing back.
    if (run_.origin.parent->joined.undoes && !joined.undoes) run_.parent_has_output = false;
    run_.origin.parent->joined = joined;
    run_.parent_has_left = run_.has_missed_wait = false;
    run_.idle_since.reset();
  }

  void operator()(const ParentLeft& left) {
    run_.has_missed_wait |= std::exchange(run_.origin.parent->joined.wait, left.wait) != left.wait;
    run_.parent_has_left = true;
    run_.parent_awaits_checks = left.has_time_for_checks;
  }

  void operator()(const KeyGranted&) { run_.has_key = true; }

  void operator()(const CheckBegan& began) {
    task().waits.at(begin_wait(WaitKind::kCheck, std::nullopt)).check = std::make_shared<CheckBegan>(began);
  }

  void operator()(const CheckEnded& ended) {
    std::erase_if(task().waits, [&](const auto& wait) {
      const CheckBegan* check = wait.second.check.get();
      return check != nullptr && check->task == ended.task && check->question.step == ended.step;
    });
  }

  void operator()(const UndoRequested& requested) {
    if (!run_.undo) run_.undo = std::make_unique<RunUndo>();
    run_.undo->request = requested;
    run_.undo->requested_by = record_.actor;
  }

  void operator()(const UndoBegan& began) {
    RunUndo& undo = *run_.undo;
    if (!std::exchange(undo.has_begun, true)) {
      undo.ending = began.ending;
      undo.stop = run_.stop;
      undo.output_failure = run_.ending ? run_.output_failure : began.output_failure;
    }
    undo.told_ending = run_.ending;
    if (run_.undo_task == nullptr) run_.undo_task = &add_task(undo_task_def().id);
    Task& undoing = *run_.undo_task;
    undoing.definition = &run_.definitions.back();
    undoing.def = &undo_task_def();
    undo.first_attempt = undoing.attempts + 1;
    make_pending(undoing);
    reopen_run();
  }

  void operator()(const UndoNoted& noted) {
    const EffectAddress effect(record_.task, noted.entry);
    run_.undo->effects[effect] = noted;
    run_.undo->under_way.erase(effect);
    if (noted.mark == EffectMark::kUndoing) run_.undo->under_way.insert(effect);
  }

  void operator()(const TaskVoided& voided) {
    task().is_voided = true;
    task().has_stale_inputs |= voided.has_stale_inputs;
    task().abandoned_callback.reset();
    task().deferred_at.reset();
  }

  void operator()(const SessionRequested& requested) {
    std::unique_ptr<TaskSession>& session = task().session;
    if (!session || session->key != requested.key) {
      if (session) session->steps.until = requested.steps;
      const StepSpan steps{session ? requested.steps : 0};
      session = std::make_unique<TaskSession>(
          TaskSession{.key = requested.key, .steps = steps, .earlier = std::move(session)});
    }
    session->phase = TaskSession::Phase::kQueued;
    session->wait = begin_wait(WaitKind::kSession, std::nullopt);
    ++run_.session_waits;
    run_.has_sessions = true;
  }

  void operator()(const SessionGranted& granted) {
    leave_session();
    task().session->phase = TaskSession::Phase::kHeld;
    task().session->number = granted.number;
  }

  void operator()(const TaskTold& told) {
    task().told.push_back({static_cast<std::uint32_t>(task().told.size() + 1), record_.actor, told.text});
  }

  void operator()(const FileStored& stored) { run_.files.emplace(stored.sha256, stored.size); }

  void operator()(const RunWaiting& waiting) {
    run_.waiting = waiting;
    const bool goes_on = waiting.is_in_progress && !waiting.is_queued;
    run_.lacks_place = goes_on && !run_.has_place();
    const Timestamp since = std::exchange(run_.running_since, std::nullopt).value_or(record_.time);
    if (goes_on) {
      run_.running_since = since;
    } else {
      run_.time_used += record_.time - since;
    }
  }

  void operator()(const RunStopped& stopped) { run_.stop = stopped.cause; }

  void operator()(const RunEnded& ended) {
    run_.running_since.reset();
    run_.lacks_place = false;
    run_.time_used = {};
    run_.ending = ended.state;
    if (ended.state == RunState::kSuccess && run_.origin.parent && !run_.parent_has_left)
      run_.parent_has_output = true;
    if (run_.undo) run_.undo->told_ending = ended.state;
    run_.output = ended.output;
    run_.output_failure = ended.failure;
    run_.has_key = false;
    run_.origin.backfill_runs = run_.own_backfill_runs;
    run_.ended_at = record_.time;
  }

  void operator()(const RunHeld& held) { run_.held = held; }
  void operator()(const RunReleased&) { run_.held.reset(); }
  void operator()(const RunPurged&) {}

 private:
  Task& task() { return run_.task(record_.task); }

  Task& add_task(std::string id) {
    Task& added = run_.tasks.emplace_back();
    added.number = static_cast<TaskNumber>(run_.tasks.size());
    added.id = std::move(id);
    run_.tasks_by_id.emplace(added.id, &added);
    count(added, TaskState::kPending, 1);
    return added;
  }

  void list_instance(Task& group, const ListedItem& listed) {
    std::string id = instance_id(group, listed.key);
    const auto known = run_.tasks_by_id.find(id);
    Task& instance = known != run_.tasks_by_id.end() ? *known->second : add_task(std::move(id));
    if (instance.parent == nullptr) {
      instance.parent = &group;
      group.instances.push_back(&instance);
      ++group.unfinished_instances;
    }
    if (instance.removed) drop_inputs(instance);
    if (!instance.inputs_at) instance.item = listed.item;
    instance.removed = false;
    instance.is_listed = true;
    if (instance.last_list + 1 != group.last_list) instance.first_list = group.last_list;
    instance.last_list = group.last_list;
    group.listed.push_back(&instance);
  }

  static void drop_inputs(Task& task) {
    task.has_stale_inputs = false;
    const std::optional<RunClock> clock = std::exchange(task.inputs_at, std::nullopt);
    if (clock && task.attempts > 0)
      task.past_inputs.push_back({task.attempts, *clock, task.definition, task.item});
  }

  void give_latest_definition(Task& given) {
    given.definition = &run_.definitions.back();
    given.def =
        &given.dag().tasks[given.dag().task_index.at(given.parent != nullptr ? given.parent->id : given.id)];
    given.removed = false;
    if (given.parent == nullptr) run_.linked = false;
  }

  void note_start(Task& started) const {
    if (!started.started_at) started.started_at = record_.time;
    if (!started.inputs_at) started.inputs_at = run_.clock;
  }

  void make_pending(Task& again) {
    again.failure.reset();
    again.suspension.reset();
    again.reason.clear();
    again.started_at.reset();
    again.ended_at.reset();
    again.marked = false;
    move(again, {.state = TaskState::kPending});
    run_.to_examine.push_back(&again);
  }

  static TaskSnapshot ending_of(const Task& task, const TaskEnded& ended) {
    if (task.deferred_at && ended.state == TaskState::kSuccess && !ended.marked)
      return task.snapshot_at(*task.deferred_at);
    TaskSnapshot snapshot{.state = ended.state, .output = ended.output};
    snapshot.excused = ended.state == TaskState::kFailed && task.def->allow_failure &&
                       !task.awaits_answer() &&
                       (!ended.failure || (ended.failure->type != errors::kInterruptTimeout &&
                                           ended.failure->type != errors::kForkStopped &&
                                           ended.failure->type != errors::kOutcomeUnknown));
    if (task.is_group() && task.state() == TaskState::kRunning) gather_instances(task, snapshot);
    return snapshot;
  }

  void leave_session() {
    TaskSession* const session = task().session.get();
    if (session == nullptr ||
        std::exchange(session->phase, TaskSession::Phase::kLeft) != TaskSession::Phase::kQueued)
      return;
    end_wait(task(), session->wait);
    --run_.session_waits;
  }

  void reopen_run() {
    if (run_.ending) run_.queued_at = record_.time;
    run_.output.reset();
    run_.output_failure.reset();
    run_.stop.reset();
    run_.ending.reset();
    run_.ended_at.reset();
  }

  void end_attempt(const std::optional<Failure>& failure, const Usage& usage) {
    task().failure = failure;
    task().replay_saves = !failure || failure->type != errors::kDeferral;
    task().usage = usage;
    task().suspension.reset();
  }

  void count(const Task& counted, TaskState state, int change) {
    if (has_ended(state)) return;
    run_.unfinished_tasks += static_cast<std::uint32_t>(change);
    if (counted.parent != nullptr) counted.parent->unfinished_instances += static_cast<std::uint32_t>(change);
  }

  void count(const EventWait& wait, int change) {
    const auto step = static_cast<std::uint32_t>(change);
    run_.open_event_waits += step;
    if (wait.is_in_progress()) run_.waits_in_progress += step;
    if (wait.began.target.as<SleepWait>() != nullptr) run_.sleeps += step;
  }

  std::set<Deadline>& deadlines_of(WaitKind kind) {
    return kind == WaitKind::kTime ? run_.timers : run_.expiries;
  }

  WaitId begin_wait(WaitKind kind, std::optional<Timestamp> deadline,
                    std::optional<std::uint32_t> interrupt = {}) {
    const WaitId id{++run_.waits_begun};
    task().waits.emplace(id, Wait{id, kind, deadline, interrupt});
    if (deadline) deadlines_of(kind).insert({*deadline, id, record_.task});
    return id;
  }

  void drop_deadline(Task& waiting, WaitId id) {
    const auto found = waiting.waits.find(id);
    if (found == waiting.waits.end() || !found->second.deadline) return;
    Wait& wait = found->second;
    deadlines_of(wait.kind).erase({*wait.deadline, id, waiting.number});
    wait.deadline.reset();
  }

  void end_wait(Task& waiting, WaitId id) {
    drop_deadline(waiting, id);
    waiting.waits.erase(id);
  }

  void move_to(TaskState state) { move(task(), {.state = state}); }

  void move(Task& moved, TaskSnapshot snapshot) {
    const TaskState before = moved.state();
    const bool was_excused = moved.is_excused();
    const TaskState state = snapshot.state;
    snapshot.since = ++run_.clock;
    snapshot.busy = state == TaskState::kQueued || state == TaskState::kUpForRetry ||
                    (state == TaskState::kRunning && !moved.is_group());
    run_.busy_tasks +=
        static_cast<std::uint32_t>(snapshot.busy) - static_cast<std::uint32_t>(moved.history.back().busy);
    run_.waiting.reset();
    if (before == TaskState::kQueued) run_.queued_tasks.erase(moved.number);
    if (state == TaskState::kQueued) run_.queued_tasks.insert(moved.number);
    run_.moved_at = record_.time;
    if (before == TaskState::kUpForRetry) end_wait(moved, moved.timer().id);
    moved.history.push_back(std::move(snapshot));
    count(moved, before, -1);
    count(moved, state, 1);
    if (!run_.linked) return;
    if (moved.parent != nullptr && moved.parent->unfinished_instances == 0)
      run_.to_examine.push_back(moved.parent);
    if (!moved.instances.empty()) {
      run_.to_examine.insert(run_.to_examine.end(), moved.listed.begin(), moved.listed.end());
      std::ranges::copy_if(moved.instances, std::back_inserter(run_.to_examine),
                           [](const Task* instance) { return !instance->is_listed; });
      run_.to_examine.push_back(&moved);
    }
    if (!has_ended(before) && !has_ended(state)) return;
    for (Task* below : moved.downstream) {
      --below->upstream.slot(before, was_excused);
      ++below->upstream.slot(state, moved.is_excused());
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

void keep_parents_time(Run& child, Timestamp now) {
  std::optional<Timestamp>& deadline = child.origin.parent->joined.run_deadline;
  if (!child.is_in_progress()) {
    if (!child.idle_since) child.idle_since = now;
  } else if (const auto since = std::exchange(child.idle_since, std::nullopt); since && deadline) {
    *deadline += now - *since;
  }
}

}  // namespace

void apply(Run& run, const Record& record) {
  if (const auto* state = std::get_if<StateRecord>(&record.body)) {
    std::visit(StateApplier(run, record), *state);
    if (run.origin.parent) keep_parents_time(run, record.time);
  } else if (const auto* step = std::get_if<StepRecord>(&record.body)) {
    StepLog* steps = run.task(record.task).steps.get();
    PERDURE_CHECK(steps != nullptr);
    steps->apply(*step, record.time);
  }
}

}  // namespace perdure
