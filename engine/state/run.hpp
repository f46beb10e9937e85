#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/records/records.hpp"
#include "engine/state/attempt.hpp"
#include "engine/state/trigger_rule.hpp"
#include "engine/state/undo.hpp"
#include "engine/state/wait.hpp"

namespace perdure {

class KeyBook;
class Recording;
struct SessionHistory;

struct Definition {
  std::size_t number = 0;  // Later ones are higher.
  std::shared_ptr<const Dag> dag;
  Json params;
  Json env;
  bool strict = true;
};

// A moment in a run's history: the count of its tasks' state changes so far.
using RunClock = std::uint64_t;
inline constexpr RunClock kLatest = UINT64_MAX;

// How a task stood from some moment on.
struct TaskSnapshot {
  RunClock since = 0;
  TaskState state = TaskState::kPending;
  std::shared_ptr<const Json> output;     // Null unless it succeeded.
  std::shared_ptr<const Json> instances;  // Of a `for_each` task that has ended.
  // It failed, and `allow_failure` covers that. It never covers an interrupt, which is a stop and no ending.
  bool excused = false;
  bool busy = false;  // It will move on without a person, and without waiting for another task.
};

// What a task's templates saw, up to one of its attempts.
struct PastInputs {
  unsigned last_attempt = 0;
  RunClock clock = 0;
  const Definition* definition = nullptr;
  Json item;
};

// The steps that a task took in one session: those after the first number, up to the second.
struct StepSpan {
  StepNumber after = 0;
  std::optional<StepNumber> until;  // Once a clear has given it another key.

  bool has(StepNumber step) const { return step > after && step <= until.value_or(step); }
};

// Where a task stands in its session.
struct TaskSession {
  enum class Phase : std::uint8_t { kQueued, kHeld, kLeft };
  std::string key;
  Phase phase = Phase::kQueued;
  WaitId wait{};             // While it is queued.
  std::uint64_t number = 0;  // Of its latest turn there, if it has had one.
  StepSpan steps;
  std::unique_ptr<TaskSession> earlier;  // Under another key.
};

struct Task {
  TaskNumber number = 0;
  std::string id;
  const Definition* definition = nullptr;
  const TaskDef* def = nullptr;  // In `definition`.
  bool removed = false;
  bool marked = false;
  bool out_of_time = false;  // It last ended while its run was timing out.
  bool is_voided = false;    // See TaskVoided.
  bool has_stale_inputs = false;

  // A `for_each` task does no work itself. It is running for as long as any of its instances is unfinished.
  std::vector<Task*> instances;  // All that it has ever had.
  std::vector<Task*> listed;     // Those of its current list, in that order.
  std::uint32_t unfinished_instances = 0;
  // Of an instance.
  Task* parent = nullptr;
  Json item;
  bool is_listed = false;
  // The lists of its task are numbered from 1. It has been in all of these, and not in the one before them.
  std::uint32_t first_list = 0;
  std::uint32_t last_list = 0;        // Of the task itself, its latest.
  bool has_acted = false;             // When its task was last reopened, if that has no `for_each_key`.
  const Task* predecessor = nullptr;  // It has acted, and left the list before this one came.

  // Past snapshots stay, so that a task can be shown its upstream as it was at its own first attempt.
  std::vector<TaskSnapshot> history{TaskSnapshot{}};
  std::optional<Failure> failure;
  std::string reason;
  std::optional<Timestamp> started_at;
  std::optional<Timestamp> ended_at;

  unsigned attempts = 0;
  unsigned retries_used = 0;
  unsigned renewals = 0;                // How often a person has retried or cleared it.
  unsigned generation = 0;              // Rises whenever its inputs are to be rendered anew.
  unsigned reruns = 0;                  // The same, but not for an undo.
  std::optional<RunClock> inputs_at;    // When this generation first ran.
  std::vector<PastInputs> past_inputs;  // Of the generations before.
  std::optional<RunClock> deferred_at;  // When it had last succeeded, if it is to take that ending again.
  std::optional<AttemptSuspended> suspension;  // The latest of the attempt that is under way.
  Timestamp running_since;
  Usage usage;                        // Up to the end of its last attempt; see usage_of().
  Usage usage_at_renewal;             // What its limits do not count.
  Usage saved;                        // By replay, up to the end of its last attempt; see saved_by_replay().
  std::vector<std::string> children;  // The ids of its child runs.
  Usage children_usage;
  // A callback's wait that was given up after its request had been made, and has not been taken up again.
  std::optional<std::uint32_t> abandoned_callback;
  // Whether it starts again because something went wrong. Replay saves nothing where it only ends a wait.
  bool replay_saves = true;
  std::map<WaitId, Wait> waits;
  std::unique_ptr<TaskSession> session;
  std::vector<ToldMessage> told;

  // Derived from the definitions by link_tasks().
  std::vector<Task*> downstream;
  std::vector<Task*> readers;  // Tasks further down that read this one.
  UpstreamTally upstream;
  std::int32_t unfinished_reads = 0;

  // Loaded by the runtime before anything that needs it, and dropped when no attempt is under way.
  std::unique_ptr<StepLog> steps;
  // In a fork: given by whoever starts the task, for its attempt to take.
  std::shared_ptr<Recording> recording;
  // Likewise, for a task that has its session.
  std::shared_ptr<const SessionHistory> session_history;
  // Present while this process runs the task. Never stored: replay builds it again.
  std::unique_ptr<Attempt> attempt;
  // `running_since` by the monotonic clock, if this process started the attempt.
  std::optional<SteadyTime> steady_since;

  TaskState state() const { return history.back().state; }
  bool is_excused() const { return history.back().excused; }
  // Whether it ended in a way that fails the run and the tasks below.
  bool has_failed() const;
  // Whether it is where it is only because of other tasks, so that a change in those decides it anew.
  bool has_not_run() const;
  // Their numbers, in order.
  std::vector<std::uint32_t> open_interrupts() const;
  bool has_open_interrupts() const;
  std::vector<std::uint32_t> open_event_waits() const;
  // Whether it goes on, though it may have failed, once a person has answered it or its child run.
  bool awaits_answer() const { return has_open_interrupts() || waits_for(WaitKind::kChild); }
  bool waits_for(WaitKind kind) const;
  // Of a task that is up for a retry or a poll.
  const Wait& timer() const;
  bool waits_for_people() const { return def->interrupts.mode == OnInterrupt::kWait; }
  std::vector<std::shared_ptr<const CheckBegan>> pending_checks() const;
  bool is_checking() const { return suspension && suspension->checks; }
  bool has_session() const { return session && session->phase == TaskSession::Phase::kHeld; }
  bool is_undo() const { return std::holds_alternative<UndoWork>(def->work); }
  bool is_group() const { return def->for_each && parent == nullptr; }
  // Whether an attempt is under way, or was when its engine died.
  bool is_working() const { return state() == TaskState::kRunning && !is_group(); }
  const TaskSnapshot& snapshot_at(RunClock clock) const;
  const Dag& dag() const { return *definition->dag; }
};

struct GivenApproval {
  std::string approver;
  Timestamp at;
  std::string note;
  std::string by;
};

struct Interrupt {
  std::uint32_t number = 0;
  TaskNumber task = 0;
  WaitId wait{};
  InterruptRaised request;
  Timestamp raised_at;
  std::optional<InterruptClosed> closing;
  std::string closed_by;
  Timestamp closed_at;
  bool expired = false;
  // Of a call that needs several approvals: those that count so far, and the edit that they are for.
  std::vector<GivenApproval> approvals;
  std::optional<Json> edit;
  std::vector<GivenApproval> voided;  // By that edit.
};

// A run, as its records built it. Tasks and definitions never move.
struct Run {
  explicit Run(std::string run_id) : id(std::move(run_id)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() = default;

  std::string id;
  RunCreated origin;
  // The limit of the backfill that made the run, while one that has cleared it sets `origin.backfill_runs`.
  unsigned own_backfill_runs = 0;
  Timestamp created_at;
  std::string created_by;
  Json facts;
  std::deque<Definition> definitions;
  std::deque<Task> tasks;
  std::deque<Interrupt> interrupts;
  std::deque<EventWait> event_waits;
  ByName<ChildLink> children;
  ByName<std::uint64_t> files;  // Their sizes, by their hashes.
  std::optional<RunState> ending;
  std::shared_ptr<const Json> output;  // Of its DAG's `output`; see output_of().
  std::optional<Failure> output_failure;
  std::optional<StopCause> stop;
  // When its first task started since it last stood still, or when its deadline was last renewed.
  std::optional<Timestamp> running_since;
  // It is in progress again only because a child run is, and no task has started since. So it has yet to be
  // let in under `max_active_runs`.
  bool lacks_place = false;
  Duration time_used{};  // Of its DAG's `timeout`, before it last waited.
  std::optional<RunWaiting> waiting;
  bool has_key = false;
  bool has_sessions = false;
  Timestamp queued_at;                  // When it was created, or last reopened after it had ended.
  std::optional<Timestamp> idle_since;  // Of a child run that is not in progress.
  bool parent_has_left = false;         // The wait in `origin.parent` has been given up.
  bool has_missed_wait = false;         // That happened before the run had heard what the wait was for.
  bool parent_awaits_checks = false;    // If it has left.
  bool parent_has_output = false;       // It has succeeded for that wait, whatever has become of it since.
  std::optional<RunHeld> held;
  std::unique_ptr<RunUndo> undo;
  Task* undo_task = nullptr;  // It stays when `undo` has gone, for its journal.
  std::optional<Timestamp> started_at;
  std::optional<Timestamp> ended_at;
  RunClock clock = 0;
  Timestamp moved_at;  // When a task last changed its state.

  std::unordered_map<std::string_view, Task*> tasks_by_id;

  std::uint32_t unfinished_tasks = 0;
  std::uint32_t busy_tasks = 0;
  std::set<TaskNumber> queued_tasks;
  std::uint32_t waits_begun = 0;
  std::uint32_t open_event_waits = 0;
  std::uint32_t waits_in_progress = 0;
  std::uint32_t sleeps = 0;
  std::uint32_t session_waits = 0;
  std::set<Deadline> timers;    // Of the waits for a time, which end then.
  std::set<Deadline> expiries;  // Of all other waits, which are given up then.
  std::uint32_t open_interrupts = 0;
  bool linked = false;
  std::deque<Task*> to_examine;  // Tasks whose upstream or instances have changed.
  // Tasks below a marked one, by the unfinished task further up that they wait for.
  std::map<TaskNumber, std::set<TaskNumber>> behind_marks;
  KeyBook* keys = nullptr;  // Given by whoever starts its tasks.

  RunState state() const;
  bool is_suspended_or_ended() const { return ending || waiting; }
  // Whether it will move again without a person or a signal.
  bool is_in_progress() const { return !ending && (!waiting || waiting->is_in_progress); }
  // Whether its undo task has work to do, or will have.
  bool is_being_undone() const { return undo && !ending; }
  // What stopped its tasks, be that before an undo.
  std::optional<StopCause> stop_cause() const { return undo && undo->has_begun ? undo->stop : stop; }
  bool awaits_key() const { return !origin.concurrency_key.empty() && !has_key && !ending; }
  // A run that its own DAG has started is part of that one, and must not queue behind it. A fork must not
  // queue behind real runs.
  bool needs_no_place() const;
  // Whether it only sleeps or waits for child runs, and counts toward a limit on active runs meanwhile.
  bool keeps_place() const;
  // Whether it has been let in, and so goes before all others when it changes hands.
  bool has_place() const { return running_since && !lacks_place; }
  bool takes_place() const { return keeps_place() || (!is_suspended_or_ended() && !awaits_key()); }
  EventWait& event_wait(std::uint32_t number) { return event_waits.at(number - 1); }
  const EventWait& event_wait(std::uint32_t number) const { return event_waits.at(number - 1); }
  Task& task(TaskNumber number) { return tasks.at(number - 1); }
  const Task& task(TaskNumber number) const { return tasks.at(number - 1); }
  // Errors name the nearest task.
  Result<Task*> find_task(std::string_view task_id) const;
};

// What expressions see as `run`.
JsonObject facts_of(const std::string& run_id, const RunCreated& origin);

// Shared by live running and recovery. A step record needs its task's steps loaded.
void apply(Run& run, const Record& record);

// The tasks whose steps an attempt of this one needs.
std::vector<Task*> journals_for(Run& run, Task& task);

// Derives the edges and tallies from the tasks' definitions, if those changed.
void link_tasks(Run& run);

// Puts a program's agent in the place of the stored one, which lacks its code. No task may be running.
void attach_code(Run& run, std::shared_ptr<const Dag> dag);

// Of the task's own steps.
const Usage& usage_of(const Task& task);
Usage usage_with_children(const Task& task);
Usage usage_with_children(const Run& run);
// Of a run that has succeeded: its DAG's `output`, its last task's, or by their ids those of its last tasks.
Json output_of(const Run& run);
Usage saved_by_replay(const Task& task);

}  // namespace perdure
