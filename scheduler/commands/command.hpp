#pragma once

// Everything that starts or changes a run is one of these, whoever asks for it: the API, a program that
// embeds the library, a timer, or another process through the run's mailbox. executor.hpp carries them out.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/commands/answers.hpp"
#include "engine/commands/child_runs.hpp"
#include "engine/commands/mark.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/commands/undo.hpp"
#include "engine/commands/wait_ends.hpp"

namespace perdure {

struct LiveRun;

// What a fork takes from its source.
struct ForkStart {
  ForkOrigin origin;
  std::string date;
  Timestamp scheduled_at;
  Json env;  // For the settings that are not set now.
};

// Creates the run. If its id is taken, this counts as a RejoinCommand.
struct StartCommand {
  std::shared_ptr<const Dag> dag;
  JsonObject params;
  std::optional<std::string> date;
  // In place of a date. The run's id must then be the tick's, and a run that has it is left as it is.
  std::optional<Timestamp> tick;
  unsigned backfill_runs = 0;
  std::size_t room = SIZE_MAX;  // No run is made while this many are unfinished.
  bool makes_id = false;        // The caller named none.
  bool is_from_folder = false;  // The DAG is one of the daemon's, so its settings are too.
  std::shared_ptr<const ChildRequest> parent;
  std::optional<ForkStart> fork;
};

// The start of a run that exists. It drives that run, unless the run has another DAG, date or params.
struct RejoinCommand {
  std::string dag;
  std::string version;  // The digest of the DAG's document, to warn if it has changed.
  JsonObject params;
  std::optional<std::string> date;
  std::optional<std::string> fork;  // A digest of its ForkOrigin.
};

// Drives the run. Unless a program asks, it also releases one that a restore has quarantined.
struct ResumeCommand {};

struct AnswerCommand {
  InterruptAnswer answer;
};

// `retry`, or `clear`, which also takes the DAG's file as it is now.
struct ReopenCommand {
  bool is_clear = false;
  ReopenRequest request;              // A backfill gives its `file`; otherwise that is read.
  JsonObject params;                  // If a backfill gives any, they must be the run's.
  std::optional<ParentJoined> joins;  // If the run's parent asks.
};

struct MarkCommand {
  std::string task;
  MarkRequest request;
};

struct CancelCommand {};

// A timer's. It deals with the run's deadlines that have passed.
struct WakeCommand {};

// It takes the DAG's file as it is now, if that still fits the run, for the sake of its `undo`s.
struct UndoCommand {
  UndoRequest request;
  std::optional<ParentJoined> joins;  // If the run's parent asks.
};

struct TellCommand {
  std::string task;
  std::string text;
};

// The rest come from the jobs of services/jobs/jobs.hpp, which go to the run's owner in place of mail.

// Gives one of the run's waits a signal, or says that there is none. errors::kNoMatchingTask if it has ended.
struct SignalCommand {
  std::uint32_t wait = 0;
  std::optional<ReceivedSignal> signal;
};

// Drives a child run, perhaps for a new wait of its parent's.
struct JoinParentCommand {
  std::optional<ParentJoined> joins;
};

struct LeaveParentCommand {
  ParentLeft left;
};

struct ChildReportCommand {
  ChildReport report;
};

// errors::kNoMatchingTask if the run is not queued for its key.
struct GrantKeyCommand {};

// errors::kNoMatchingTask if the task is not queued for that session.
struct GrantSessionCommand {
  TaskNumber task = 0;
  std::string key;
  std::uint64_t number = 0;
};

using CommandAction =
    std::variant<StartCommand, RejoinCommand, ResumeCommand, AnswerCommand, ReopenCommand, MarkCommand,
                 CancelCommand, WakeCommand, UndoCommand, TellCommand, SignalCommand, JoinParentCommand,
                 LeaveParentCommand, ChildReportCommand, GrantKeyCommand, GrantSessionCommand>;

struct RunCommand {
  std::string run_id;
  std::string actor;  // Empty for the engine itself.
  CommandAction action;
  // A program's agent, which takes the place of the stored one once the command has been accepted.
  std::shared_ptr<const Dag> code;
};

struct CommandOutcome {
  std::string run_id;
  bool created = false;
  std::vector<std::string> warnings;
  std::shared_ptr<LiveRun> live;  // Null if another process carried the command out, or a tick had its run.
};

using CommandDone = std::function<void(Result<CommandOutcome>)>;

}  // namespace perdure
