#include "engine/replay/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/replay/admitter.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/supersede.hpp"
#include "engine/replay/waits.hpp"

namespace perdure {
namespace {

bool token_is_live(const Task& task, AttemptToken token) {
  return task.state() == TaskState::kRunning && task.attempts == token.number;
}

}  // namespace

bool look_up_keys(const Run& run, Task& task, std::span<const StepRequest> requests) {
  if (run.origin.fork) return true;
  for (const StepRequest& request : requests) {
    const StepBegan& call = request.step;
    if (call.key().empty() || run.stop || is_being_asked(run, task, call.path)) continue;
    const Step* recorded = task.steps->current(call.path, call.kind());
    if (recorded != nullptr && recorded->replays() && differing_parts(*recorded, call).empty()) continue;
    if (!run.keys->look_up(run, task, identity_of(call))) task.attempt->wait_for_key(KeyWait::kLookup);
  }
  return task.attempt->key_wait != KeyWait::kLookup;
}

std::vector<Admission> begin_steps(Decision& decision, Task& task, AttemptToken token,
                                   std::span<StepRequest> requests) {
  std::vector<Admission> admissions(requests.size());
  if (!token_is_live(task, token)) return admissions;
  Admitter admitter(decision, task);
  for (const std::size_t i : admitter.screen(requests, admissions))
    admissions[i] = admitter.start(requests[i]);
  return admissions;
}

bool ask_about_steps(Decision& decision, Task& task, AttemptToken token, std::span<StepRequest> requests) {
  if (!token_is_live(task, token)) return true;
  std::vector<Admission> admissions(requests.size());
  Admitter(decision, task, Admitter::Purpose::kAsk).screen(requests, admissions);
  return std::ranges::count(admissions, Admit::kLater, &Admission::verdict) == 0;
}

bool finish_step(Decision& decision, Task& task, AttemptToken token, StepFinished end,
                 std::optional<KeptError> kept) {
  if (!token_is_live(task, token)) return false;
  const Step& step = task.steps->step(end.step);
  // An inner agent ends on each replay too.
  if (task.attempt && step.began.kind() == StepKind::kAgent)
    CallOrder(task.attempt->effects).end_agent(step.began.path);
  if (step.end.outcome != StepOutcome::kOpen) return false;
  if (step.began.wait() != nullptr && end.outcome == StepOutcome::kSucceeded) {
    begin_wait(decision, task, step);
    return true;
  }
  decision.record(task, end_to_record(*task.steps, std::move(end), std::move(kept)));
  if (task.attempt && step.began.acts() && step.began.is_models_call())
    CallOrder(task.attempt->effects).end_call(step);
  if (step.end.outcome == StepOutcome::kUnknown && step.began.effect() == ToolEffect::kOnce)
    doubt_call(decision, task, step, step.end.failure ? step.end.failure->message : "");
  return true;
}

void finish_lost_calls(Decision& decision, Task& task, const Failure& why) {
  for (const Step& step : task.steps->steps()) {
    const bool is_call = step.began.kind() != StepKind::kAgent && step.began.kind() != StepKind::kApproval;
    if (!is_call || step.end.outcome != StepOutcome::kOpen) continue;
    finish_step(decision, task, {task.attempts},
                {.step = step.number, .outcome = outcome_when_cut_off(step), .failure = why});
  }
}

std::string idempotency_key(const Run& run, const Task& task, const Step& step) {
  const Digest digest =
      sha256({fmt::format("{}/{}/{}/{}", run.origin.nonce, run.id, task.number, step.entry())});
  return to_hex(std::span(digest).first(16));
}

}  // namespace perdure
