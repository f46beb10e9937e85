#pragma once

// Everything that a run's journal can hold. journal/record_fields.hpp gives the stored names.

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "engine/records/event_wait.hpp"
#include "engine/records/fork_origin.hpp"
#include "engine/records/interrupt.hpp"
#include "engine/records/remedies.hpp"
#include "engine/records/states.hpp"
#include "engine/records/step.hpp"
#include "engine/records/stream.hpp"

namespace perdure {

// Which client of the step protocol runs the agent loop.
enum class Driver : std::uint8_t { kDag, kLibrary };
constexpr auto names_of(Driver) { return names("dag", "library"); }

struct RunCreated {
  std::string dag;
  Driver driver = Driver::kDag;
  std::string nonce;  // Keeps idempotency keys apart when two stores use one run id.
  std::string date;
  Timestamp scheduled_at;
  JsonObject given_params;
  unsigned backfill_runs = 0;  // If a backfill made it: how many such runs may be active at once.
  std::optional<ParentLink> parent;
  std::string concurrency_key;  // It starts nothing until it has been granted that.
  std::optional<ForkOrigin> fork;
};

// The run holds its concurrency key from now until it ends.
struct KeyGranted {};

// The first one gives the run its tasks. A later one applies only to tasks that are then cleared or added.
struct DefinitionAdopted {
  std::shared_ptr<const Dag> dag;  // Stored as its DagSource.
  JsonObject params;
  JsonObject env;  // The variables that it reads as `env.NAME`, as they were then.
  // Its scripts stop at a failure, and its tools inherit few variables. A definition of format 1 was written
  // for neither, and nobody can edit it any more.
  bool strict = false;
};

struct TaskAdded {
  std::string id;
};

// The task is no longer in the file, and is skipped. Its journal stays.
struct TaskRemoved {};

struct TaskQueued {};

struct ListedItem {
  std::string key;
  Json item;
};

// A `for_each` task begins, with an instance for each item. No items means the list that it had before.
struct TaskExpanded {
  std::vector<ListedItem> items;
};

// Starts a new attempt, or resumes a suspended one.
struct AttemptStarted {
  std::string task_id;  // For the readers of an export, whose envelopes only number the tasks.
};

// The attempt pauses: the engine stopped or died during it, or it waits for its next poll, for people or for
// events.
struct AttemptSuspended {
  Duration time_used{};
  Usage usage;
  unsigned crashes = 0;        // In a row, without progress.
  std::uint32_t progress = 0;  // StepLog::progress() then.
  std::optional<Timestamp> next_poll;
  std::optional<Failure> failure;  // Of the last try.
  bool waits = false;              // For people or events.
  bool checks = false;             // It goes on with its checks, whose time does not count.
};

// What an attempt took from the journal or a ledger, and so did not pay for or do again.
struct StepsReplayed {
  Usage usage;
};

// The task waits for a person to settle an unknown outcome, or for its child runs to stop. Its attempt, if it
// had one, is over.
struct TaskHeld {
  Usage usage;
};

struct RetryScheduled {
  Failure failure;
  Timestamp due;
  Usage usage;  // Of all attempts so far, as in every record that has it.
};

struct TaskEnded {
  TaskState state = TaskState::kFailed;
  std::shared_ptr<const Json> output;
  std::optional<Failure> failure;
  std::string reason;  // Why it did not run.
  Usage usage;
  bool marked = false;  // A person set the state.
};

enum class ReopenCause : std::uint8_t {
  kRetry,       // Renews retries and limits.
  kRerun,       // Also renders its inputs anew.
  kClear,       // Also takes the latest definition.
  kAnswered,    // Its interrupts were answered.
  kRecomputed,  // A task above it was reopened.
  kRedo,        // It read what has been undone. As a retry, but it renders its inputs anew.
  kDeferred,    // It comes after what has been undone, and succeeds as before once that has run again.
};
constexpr auto names_of(ReopenCause) {
  return names("retry", "rerun", "clear", "answered", "recomputed", "redo", "deferred");
}

struct TaskReopened {
  ReopenCause cause = ReopenCause::kRetry;
  // Of a task with `for_each` and no `for_each_key` that is to read its list anew: the instances with
  // effects.
  std::vector<TaskNumber> acted;
  unsigned backfill_runs = 0;  // If a backfill cleared it: the run's RunCreated::backfill_runs until it ends.
  bool unasked = false;        // The `retries` of the run's parent did it, and no person.
};

// The task is to go on with a session, and waits for its turn there.
struct SessionRequested {
  std::string key;
  StepNumber steps = 0;  // That it has. If it comes from another session, they stay there.
};

// It has the session until it ends. Its turns come after those of every task with a lower number.
struct SessionGranted {
  std::uint64_t number = 0;
};

// The record's actor has a message for the task's agent.
struct TaskTold {
  std::string text;
};

// The run has a file, which the store keeps for at least as long as the run's content.
struct FileStored {
  std::string sha256;
  std::uint64_t size = 0;
  // They are committed beside the record, and not in it. Null if another run has them.
  std::shared_ptr<const std::string> bytes;
};

enum class StopCause : std::uint8_t { kCancelled, kTimedOut };
constexpr auto names_of(StopCause) { return names("cancelled", "timed_out"); }

// The run is to end as soon as its running tasks have stopped.
struct RunStopped {
  StopCause cause = StopCause::kCancelled;
};

// No task has anything to do until a wait ends.
struct RunWaiting {
  bool is_in_progress = false;  // One of them will end by itself, so the run's time goes on counting.
  bool is_queued = false;       // Only turns in sessions will. They take neither its time nor a place.
  bool operator==(const RunWaiting&) const = default;
};

struct RunEnded {
  RunState state = RunState::kFailed;
  std::shared_ptr<const Json> output;  // If its DAG has an `output`,
  std::optional<Failure> failure;      // or why that could not be made.
  bool is_repeat = false;              // It had ended like this before its undo, so this is no news.
};

// The run came out of a backup, and may have gone further since that was made. It starts nothing until a
// person releases it.
struct RunHeld {
  Timestamp backed_up_at;
};

struct RunReleased {};

enum class PurgeCause : std::uint8_t { kRequest, kRetention };
constexpr auto names_of(PurgeCause) { return names("request", "retention"); }

// A run's last record. All those before it have lost their content, so the run is never loaded again.
struct RunPurged {
  PurgeCause cause = PurgeCause::kRequest;
  RunState state = RunState::kFailed;  // How it had ended.
};

// What a child process wrote.
struct Logged {
  StepNumber step = kNoStep;
  std::string text;
};

using StateRecord =
    std::variant<RunCreated, DefinitionAdopted, TaskAdded, TaskRemoved, TaskQueued, TaskExpanded,
                 AttemptStarted, AttemptSuspended, StepsReplayed, TaskHeld, RetryScheduled, TaskEnded,
                 TaskReopened, InterruptRaised, InterruptClosed, InterruptExpired, RunWaiting, RunStopped,
                 RunEnded, RunHeld, RunReleased, RunPurged, ApprovalGiven, WaitBegan, WaitChanged, WaitEnded,
                 ChildUsage, ParentJoined, ParentLeft, KeyGranted, CheckBegan, CheckEnded, UndoRequested,
                 UndoBegan, UndoNoted, TaskVoided, SessionRequested, SessionGranted, TaskTold, FileStored>;
// In the order of Channel.
using RecordBody = std::variant<StateRecord, StepRecord, Logged>;

struct Record {
  TaskNumber task = kWholeRun;
  Timestamp time;
  std::string actor;
  RecordBody body;

  Channel channel() const { return static_cast<Channel>(body.index()); }
};

}  // namespace perdure
