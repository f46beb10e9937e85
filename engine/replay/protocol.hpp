#pragma once

// A task can die at any moment and be started again, and its file can be edited in between. It must then
// neither pay for an answer that it has, nor repeat an effect. This folder has every rule for that. Start
// here.
//
// A *worker* does a task's work and keeps nothing: after any restart it begins from the top. Before each
// model call, tool call or verdict it *begins a step*, and is told to replay the recorded result, to go, or
// to wait. A step that goes is on disk before anything leaves, and the worker *finishes* it with what came of
// it. A tool is a `read`, which may run any number of times; `idempotent`, which may be resent under one key;
// or `once`. The last two are *effects*, and each such call has an entry in the task's *ledger*, which
// outlives its step. A step is found again by its *path*: its turn and call in the conversation.
//
//   admitter.hpp         The questions that each step is put to, in order
//   fingerprint.hpp      Whether a request is the one that was recorded
//   supersede.hpp        What goes with a step that no longer replays
//   withdrawals.hpp      The other occasions on which steps are withdrawn
//   matching.hpp         Whether a call is one that the ledger has
//   keys.hpp             Whether it is one that another task or run has made
//   precedents.hpp       Which earlier calls make a person's approval necessary
//   session.hpp          What a task goes on from when other tasks have had the same conversation
//   approval.hpp         What an approval covers
//   permits.hpp          How a person lets a call run again
//   call_order.hpp       The order of one answer's calls
//   proof.hpp            Which replies prove that a call did not act
//   outcomes.hpp         What follows when a call does not succeed
//   checks.hpp           How an unknown outcome is settled without a person
//   call_rules.hpp       Which `check` and `undo` a call has
//   undoing.hpp          Which effects are undone, and what no longer replays then
//   waits.hpp            Steps that sleep, ask, wait for a signal or run another DAG
//   earlier_sends.hpp    Doubt about sends that format 1 kept out of the ledger
//   external_paths.hpp   The paths of steps that a task's own process reports
//   external_failures.hpp  Which of their failures replay
//   external_pause.hpp   What such a process may still do once it has been told to wait
//   forks.hpp            What a run that may make no effect does in their place
//   recording.hpp        How it finds the steps of the run that it is a fork of
//   limits.hpp           A task's limits
//   stopping.hpp         How an attempt ends

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/replay/outcomes.hpp"
#include "engine/state/decision.hpp"

namespace perdure {

struct Transcript;

// An attempt's number. A worker that outlives its attempt can begin and finish nothing.
struct AttemptToken {
  unsigned number = 0;
};

struct StepRequest {
  StepBegan
      step;  // The protocol sets `attempt`, and a tool's `continues`, `reused`, `origin` and `withheld`.
  // Why a person must approve the call before it runs.
  std::optional<std::string> needs_approval;

  // A digest of all that would be sent, and where. It is asked for only if the call has or needs an approval.
  std::function<std::string()> destination;
  // If a person edited the arguments: theirs as JSON, and the fingerprint of those first asked for.
  std::shared_ptr<const ToolResult> edit;
  Fingerprint unedited;
  std::optional<Json> held_text;           // Of a guardrail: what a person is shown.
  std::optional<Json> parameters;          // Kept with its approval, where no file has the tool's schema.
  const Transcript* transcript = nullptr;  // What the built-in agent asks its model, for `replay` to show.
  bool only_replays = false;               // It does not go if there is no result to replay.

  // The rest matter for a model's call.
  bool may_repeat = false;
  bool parallel = false;
  bool has_effects = false;  // Of an inner agent: it may make some.
  // It was meant as an effect and cannot be made, so it counts as one that failed.
  bool is_void_effect = false;
  // Others may still come that account for the left-over calls. Until then nobody is asked because of those.
  bool patient = false;

  // By which its approval, and its equals in its answer, are found.
  const Fingerprint& first_fingerprint() const { return unedited.empty() ? step.fingerprint : unedited; }
};

enum class Admit : std::uint8_t {
  kReplay,       // The step has its result already.
  kGo,           // The intent is recorded: do it, then finish it.
  kAwaitPerson,  // A person is asked about it, or about an earlier effect of its answer. Begin it again when
                 // woken.
  kAwaitKey,     // Another call with its key is under way. Begin it again when woken.
  kAwaitEvent,   // Its wait has begun. Begin it again when woken.
  kAwaitTurn,    // An earlier effect of its answer is under way. Begin it again when a call of the task has
                 // ended.
  kStopping,     // The attempt is stopping, or is over. The next one will come to this step again.
  kLater,  // For a patient request: begin it again when the others have come. For one that only replays:
           // nothing is recorded.
};

struct Admission {
  Admit verdict = Admit::kStopping;
  StepNumber step = kNoStep;  // Only with kReplay and kGo.
};

// Keys are kept in the store, which the engine never waits for. So a worker asks this before it begins tool
// calls. If it returns false the worker keeps them, as the group that they are, and asks again when it is
// woken. Until then it is false for all calls of the task, so that none overtakes another.
bool look_up_keys(const Run& run, Task& task, std::span<const StepRequest> requests);

// Begins the calls of one answer, or a single step. Under `on_interrupt: fail`, one that needs a person stops
// the attempt, and only those that a person has approved go. A rejected call replays its rejection. An inner
// agent's step always goes, unless it waits: it replays step by step. A step beyond the task's limits fails
// the attempt. A call that its answer's order rules out is finished at once, with what the model is told.
std::vector<Admission> begin_steps(Decision& decision, Task& task, AttemptToken token,
                                   std::span<StepRequest> requests);

// Asks people about those of the calls that begin_steps() would, and starts none. It is for a loop that
// begins an answer's calls one by one, so that under `on_interrupt: fail` none of them starts. Returns false
// if a patient request has to be made again.
bool ask_about_steps(Decision& decision, Task& task, AttemptToken token, std::span<StepRequest> requests);

// Records what came of a step that went, as end_to_record() has it. A `once` call with an unknown outcome
// is checked or becomes an interrupt, and stops the attempt. A callback's request that succeeds begins its
// wait instead. Returns false, and records nothing, if the token is stale or the step is not open.
bool finish_step(Decision& decision, Task& task, AttemptToken token, StepFinished end,
                 std::optional<KeptError> kept = std::nullopt);

// For a task whose engine died: finishes each call that was under way as one that was cut off.
void finish_lost_calls(Decision& decision, Task& task, const Failure& why);

// The same for every send of one call, and for no other call in any run.
std::string idempotency_key(const Run& run, const Task& task, const Step& step);

}  // namespace perdure
