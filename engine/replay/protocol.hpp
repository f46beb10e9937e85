#pragma once

// The step protocol: the one implementation of replay, the ledger and interrupts, under every agent loop.
// A worker begins steps and is told to replay, go or wait; it finishes those that went.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

// An attempt's number. A worker that outlives its attempt can begin and finish nothing.
struct AttemptToken {
  unsigned number = 0;
};

struct StepRequest {
  StepBegan step;  // The protocol sets `attempt`, `continues`, `reused` and `origin`.
  // Why a person must approve the call before it runs.
  std::optional<std::string> needs_approval;

  // A digest of all that would be sent, and where. It is asked for only if the call has or needs an approval.
  std::function<std::string()> destination;
  // If a person edited the arguments: those of the model, by which an approval is found again.
  Fingerprint unedited;
  std::optional<Json> parameters;  // Kept with its approval, where no file has the tool's schema.

  // The rest matter for a model's call.
  bool may_repeat = false;
  bool parallel = false;
  bool has_effects = false;  // Of an inner agent: it may make some.
  bool is_void_effect =
      false;  // It was meant as an effect and cannot be made, so it counts as one that failed.
  // Others may still come that account for the left-over calls. Until then nobody is asked because of those.
  bool patient = false;
};

enum class Admit : std::uint8_t {
  kReplay,  // The step has its result already.
  kGo,      // The intent is recorded: do it, then finish it.
  kWait,    // Do nothing. A person is asked, or the call's key is in use, or the attempt is stopping.
  kQueue,   // Begin it again when another call of the task has ended: an earlier effect of its answer comes
            // first.
  kLater,   // For a patient request: begin it again when the others have come.
};

struct Admission {
  Admit verdict = Admit::kWait;
  StepNumber step = kNoStep;
};

// Keys are kept in the store, which the engine never waits for. So a worker asks this before it begins tool
// calls. If it returns false the worker keeps them, as the group that they are, and asks again when it is woken.
// Until then it is false for all calls of the task, so that none overtakes another.
bool look_up_keys(const Run& run, Task& task, std::span<const StepRequest> requests);

// Begins the calls of one answer, or a single step. Under `on_interrupt: fail`, one that needs a person stops
// the attempt, and only those that a person has approved go. A rejected call replays its rejection. An inner
// agent's step always goes, unless it waits: it replays step by step. A step beyond the task's limits fails
// the attempt. A call that its answer's order rules out is finished at once, with what the model is told.
std::vector<Admission> begin_steps(Decision& decision, Task& task, AttemptToken token,
                                   std::span<StepRequest> requests,
                                   const std::function<bool(std::string_view)>& is_defined = {});

// Asks people about those of the calls that begin_steps() would, and starts none. It is for a loop that
// begins an answer's calls one by one, so that under `on_interrupt: fail` none of them starts. Returns false
// if a patient request has to be made again.
bool ask_about_steps(Decision& decision, Task& task, AttemptToken token, std::span<StepRequest> requests);

// The record of a call that did not succeed, with no result.
StepFinished end_of_failed_call(const Step& step, Delivery delivery, bool errors_are_proof, Failure failure);

// Records what came of a step that went. A call that is in doubt stays so, whatever error its resend gets. A
// `once` call with an unknown outcome becomes an interrupt and stops the attempt. Returns false, and records
// nothing, if the token is stale or the step is not open.
bool finish_step(Decision& decision, Task& task, AttemptToken token, StepFinished end);

// Withdraws the steps, and the approval requests among them.
void supersede(Decision& decision, Task& task, std::vector<StepNumber> steps, SupersedeCause cause,
               std::vector<std::string> parts = {});

// The names of the parts in which the request differs from the step's.
std::vector<std::string> differing_parts(const Step& step, const StepBegan& asked);

// The wait before a step that has just been finished is sent again in this attempt, if it is to be.
std::optional<Duration> resend_delay(const Step& step, unsigned resends_so_far);

// The same for every send of one call, and for no other call in any run.
std::string idempotency_key(const Run& run, const Task& task, const Step& step);

}  // namespace perdure
