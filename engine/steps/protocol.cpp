#include "engine/steps/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"

#include "engine/run/stopping.hpp"
#include "engine/steps/approval.hpp"
#include "engine/steps/keys.hpp"
#include "engine/steps/limits.hpp"

namespace perdure {
namespace {

bool token_is_live(const Task& task, AttemptToken token) {
  return task.state() == TaskState::kRunning && task.attempts == token.number;
}

std::optional<std::string> result_to_show(const std::shared_ptr<const ToolResult>& result) {
  constexpr std::size_t kEarlierResultBytes = 2000;
  return result ? std::optional(abbreviate(result->content, kEarlierResultBytes)) : std::nullopt;
}

// Decides one group of requests.
class Admitter {
 public:
  Admitter(Decision& decision, Task& task, const std::function<bool(std::string_view)>& is_defined)
      : decision_(decision), task_(task), log_(*task.steps), is_defined_(is_defined) {}

  // Takes the step's result from the journal or the ledger, if either has it.
  std::optional<Admission> recall(StepBegan& asked) {
    const Step* rejection = asked.kind == StepKind::kTool ? rejection_of(log_, asked.path) : nullptr;
    if (rejection != nullptr) return Admission{Admit::kReplay, rejection->number};
    if (is_being_asked(decision_.run, task_, asked.path)) return std::nullopt;
    if (const Step* recorded = log_.current(asked.path, asked.kind)) {
      if (auto parts = differing_parts(*recorded, asked); !parts.empty()) {
        std::vector<StepNumber> steps = log_.with_dependents(*recorded);
        // The call's own approval has been reviewed, and its edits may be the very difference.
        if (const Step* approval = log_.current(asked.path, StepKind::kApproval))
          std::erase(steps, approval->number);
        supersede(decision_, task_, std::move(steps), SupersedeCause::kDiverged, std::move(parts));
      } else if (asked.kind == StepKind::kAgent) {
        return Admission{Admit::kGo, recorded->number};
      } else if (recorded->replays()) {
        return replay(*recorded);
      } else if (log_.ledger().find(recorded->entry()) != nullptr) {
        asked.continues = recorded->entry();
        return std::nullopt;
      }
    } else if (const Step* cleared = log_.cleared_opening(asked.path)) {
      // Nothing is left to withdraw, but the journal should still say what an edit changed.
      if (auto parts = differing_parts(*cleared, asked); !parts.empty()) {
        supersede(decision_, task_, {cleared->number}, SupersedeCause::kDiverged, std::move(parts));
      }
    }
    if (asked.kind != StepKind::kTool) return std::nullopt;
    const LedgerEntry* equal = log_.ledger().equal_left_over(identity_of(asked));
    if (equal == nullptr) return std::nullopt;
    asked.continues = equal->first;
    asked.reused = equal->state == EffectState::kDone;
    if (asked.reused) return replay(log_.step(record(asked)));
    claimed_.insert(equal->first);
    return std::nullopt;
  }

  // Settles a call that an earlier one with its key stands in for or holds up. For one that needs a person
  // because of such a call, it sets `origin`.
  std::optional<Admission> check_key(StepRequest& request) {
    StepBegan& asked = request.step;
    if (asked.key.empty() || is_being_asked(decision_.run, task_, asked.path)) return std::nullopt;
    const Result<KeyStanding> standing = standing_of_key(decision_.run, task_, asked);
    if (!standing) {
      fail_attempt(decision_, task_, permanent(standing.error()));
      return Admission();
    }
    if (standing->busy) {
      task_.attempt->waits_for_key = true;
      decision_.run.keys->wake_after(decision_.run, task_, *standing->busy);
      return Admission();
    }
    if (standing->equal) return reuse(asked, *standing->equal);
    if (const std::optional<KeyedCall>& earlier = standing->conflict) {
      const CallOrigin& origin = asked.origin.emplace(earlier->origin);
      conflicts_[asked.path] = {origin.step,        asked.name,
                                earlier->arguments, result_to_show(earlier->result),
                                origin.run_id,      origin.task_id};
      // Whoever approved the call had not seen this one, or not since it was sent again.
      const Step* approval = log_.current(asked.path, StepKind::kApproval);
      if (approval != nullptr && (approval->began.origin != origin || earlier->sent_at > approval->began_at))
        supersede(decision_, task_, {approval->number}, SupersedeCause::kDiverged, {"earlier call"});
    }
    return std::nullopt;
  }

  // Raises an interrupt if the call may not run without a person, and says whether it did.
  bool ask_if_needed(const StepRequest& request) {
    const StepBegan& asked = request.step;
    if (asked.kind != StepKind::kTool) return false;
    const LedgerEntry* resent = log_.ledger().find(asked.continues);
    if (resent != nullptr && resent->state == EffectState::kUnknown && asked.effect == ToolEffect::kOnce) {
      raise_interrupt(decision_, task_, InterruptKind::kOutcomeUnknown, log_.step(resent->holder),
                      "it was cut off, and the tool is no longer declared idempotent");
      stop_for_interrupt(decision_, task_);
      return true;
    }
    if (is_approved(log_, asked.path)) return false;
    std::optional<EarlierCall> earlier = earlier_call(asked, resent == nullptr);
    if (!earlier && !request.needs_approval && !is_being_asked(decision_.run, task_, asked.path))
      return false;
    request_approval(decision_, task_, request, std::move(earlier));
    return true;
  }

  // Fills in what replays or must wait, and returns the indexes of the requests that could go.
  std::vector<std::size_t> screen(std::span<StepRequest> requests, std::span<Admission> admissions) {
    // All reuse comes first, so that a call is not held for an earlier one that its neighbour accounts for.
    std::vector<std::size_t> live;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (const auto recalled = recall(requests[i].step)) {
        admissions[i] = *recalled;
      } else {
        live.push_back(i);
      }
    }
    if (decision_.run.stop) return {};  // Nobody is asked about a call that cannot run anyway.
    std::erase_if(live, [&](std::size_t i) {
      const std::optional<Admission> settled = check_key(requests[i]);
      if (settled) admissions[i] = *settled;
      return settled || ask_if_needed(requests[i]);
    });
    return live;
  }

  Admission let_go(StepRequest& request) {
    // A call before it in the same answer may have just taken its key.
    if (const auto settled = check_key(request)) return *settled;
    if (auto failure = limit_reached(decision_.run, task_, request.step)) {
      fail_after_calls(task_, *std::move(failure));
      return {};
    }
    return {Admit::kGo, record(std::move(request.step))};
  }

 private:
  StepNumber record(StepBegan step) {
    step.attempt = task_.attempts;
    decision_.record(task_, std::move(step));
    return log_.steps().back().number;
  }

  Admission replay(const Step& step) const {
    task_.attempt->replayed += step.end.usage;
    if (step.began.kind == StepKind::kTool && !step.began.agent.empty()) ++task_.attempt->replayed.tool_calls;
    return {Admit::kReplay, step.number};
  }

  // The result is copied, so that this journal replays without the other.
  Admission reuse(StepBegan asked, const KeyedCall& earlier) {
    asked.continues = kNoStep;
    asked.reused = true;
    asked.origin = earlier.origin;
    const StepNumber step = record(std::move(asked));
    decision_.record(
        task_, StepFinished{.step = step, .outcome = StepOutcome::kSucceeded, .result = earlier.result});
    return replay(log_.step(step));
  }

  std::optional<EarlierCall> earlier_call(const StepBegan& call, bool is_new) const {
    if (const auto conflict = conflicts_.find(call.path); conflict != conflicts_.end())
      return conflict->second;
    const bool is_new_effect = is_new && call.effect != ToolEffect::kRead;
    const LedgerEntry* left = is_new_effect ? log_.ledger().any_left_over(identity_of(call)) : nullptr;
    if (left == nullptr) return std::nullopt;
    return EarlierCall{left->first, left->tool, log_.arguments_of(log_.step(left->first)),
                       result_to_show(left->result)};
  }

  CallIdentity identity_of(const StepBegan& call) const {
    return {call.tool_id(), call.fingerprint.front().digest, call.endpoint, call.key, is_defined_, claimed_};
  }

  Decision& decision_;
  Task& task_;
  const StepLog& log_;
  const std::function<bool(std::string_view)>& is_defined_;
  std::set<StepNumber> claimed_;  // Left-over calls in doubt that this group will resend.
  std::map<StepPath, EarlierCall> conflicts_;
};

}  // namespace

std::vector<Admission> begin_steps(Decision& decision, Task& task, AttemptToken token,
                                   std::span<StepRequest> requests,
                                   const std::function<bool(std::string_view)>& is_defined) {
  std::vector<Admission> admissions(requests.size());
  if (!token_is_live(task, token)) return admissions;
  Admitter admitter(decision, task, is_defined);

  const std::vector<std::size_t> live = admitter.screen(requests, admissions);
  const Attempt& attempt = *task.attempt;
  const bool stops_only_to_ask = !attempt.failure && !attempt.suspending && !attempt.timed_out &&
                                 !has_open_interrupt(decision.run, task, InterruptKind::kOutcomeUnknown);
  for (const std::size_t i : live) {
    const bool may_start =
        !attempt.stopping || (stops_only_to_ask && is_approved(*task.steps, requests[i].step.path));
    if (may_start) admissions[i] = admitter.let_go(requests[i]);
  }
  return admissions;
}

void ask_about_steps(Decision& decision, Task& task, AttemptToken token, std::span<StepRequest> requests) {
  if (!token_is_live(task, token)) return;
  // Both are for when the calls are begun.
  const Usage replayed = task.attempt->replayed;
  const bool waits_for_key = task.attempt->waits_for_key;
  const std::function<bool(std::string_view)> any_tool;
  std::vector<Admission> admissions(requests.size());
  Admitter(decision, task, any_tool).screen(requests, admissions);
  task.attempt->replayed = replayed;
  task.attempt->waits_for_key = waits_for_key;
}

bool finish_step(Decision& decision, Task& task, AttemptToken token, StepFinished end) {
  if (!token_is_live(task, token)) return false;
  const Step& step = task.steps->step(end.step);
  if (step.end.outcome != StepOutcome::kOpen) return false;
  decision.record(task, std::move(end));
  if (step.end.outcome == StepOutcome::kUnknown && step.began.effect == ToolEffect::kOnce) {
    raise_interrupt(decision, task, InterruptKind::kOutcomeUnknown, step,
                    step.end.failure ? step.end.failure->message : "");
    stop_for_interrupt(decision, task);
  }
  return true;
}

void supersede(Decision& decision, Task& task, std::vector<StepNumber> steps, SupersedeCause cause,
               std::vector<std::string> parts) {
  if (steps.empty()) return;
  decision.record(task, StepsSuperseded{std::move(steps), cause, std::move(parts), task.attempts});
  for (const std::uint32_t number : std::set(task.open_interrupts)) {
    const InterruptRaised& request = decision.run.interrupts[number - 1].request;
    if (is_gate(request.kind) && task.steps->step(request.step).superseded) {
      decision.record(task, InterruptClosed{number, Resolution::kWithdrawn});
    }
  }
}

std::vector<std::string> differing_parts(const Step& step, const StepBegan& asked) {
  const StepBegan& recorded = step.began;
  // A finished call is history, wherever the model's name for the tool leads by now.
  const bool is_same_tool =
      recorded.name == asked.name && (step.replays() || recorded.server == asked.server);
  if (recorded.kind != asked.kind || (asked.kind != StepKind::kModel && !is_same_tool)) {
    return {"tool"};
  }
  std::vector<std::string> parts;
  for (const FingerprintPart& part : asked.fingerprint) {
    if (std::ranges::find(recorded.fingerprint, part) == recorded.fingerprint.end())
      parts.push_back(part.name);
  }
  for (const FingerprintPart& part : recorded.fingerprint) {
    if (std::ranges::count(asked.fingerprint, part.name, &FingerprintPart::name) == 0)
      parts.push_back(part.name);
  }
  return parts;
}

std::string idempotency_key(const Run& run, const Task& task, const Step& step) {
  const Digest digest =
      sha256({fmt::format("{}/{}/{}/{}", run.origin.nonce, run.id, task.number, step.entry())});
  return to_hex(std::span(digest).first(16));
}

}  // namespace perdure
