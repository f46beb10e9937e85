#include "engine/replay/admitter.hpp"

#include <fmt/core.h>

#include "engine/replay/approval.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/forks.hpp"
#include "engine/replay/limits.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/supersede.hpp"
#include "engine/replay/waits.hpp"

namespace perdure {
namespace {

bool is_models_effect(const StepBegan& call) { return call.acts() && call.is_models_call(); }

bool is_question(const StepBegan& call) {
  return call.wait() != nullptr && call.wait()->as<QuestionWait>() != nullptr;
}

}  // namespace

std::vector<std::size_t> Admitter::screen(std::span<StepRequest> requests, std::span<Admission> admissions) {
  // All reuse comes first, so that nobody is asked because of an earlier call that a neighbour accounts for.
  std::vector<std::optional<Admission>> verdicts;
  verdicts.reserve(requests.size());
  for (StepRequest& request : requests) verdicts.push_back(recall(request.step));
  std::vector<std::size_t> live;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    std::optional<Admission>& verdict = verdicts[i];
    // Nobody is asked about a call that cannot run.
    if (!verdict && decision_.run.stop) verdict = Admission{Admit::kStopping};
    if (!verdict) verdict = rule_out(requests[i]);
    if (!verdict) verdict = check_earlier_calls(requests[i]);
    note_in_order(requests[i], verdict);
    if (verdict) {
      admissions[i] = *verdict;
    } else {
      live.push_back(i);
    }
  }
  return live;
}

Admission Admitter::start(StepRequest& request) {
  // Even in an attempt that is stopping, the order must learn which calls are only waiting for a person.
  const std::optional<Admission> turn = wait_for_turn(request);
  if (turn && turn->verdict == Admit::kReplay) return *turn;
  if (!may_start(request.step.path)) return {Admit::kStopping};
  if (turn) return *turn;
  if (const auto verdict =
          decision_.run.origin.fork ? admit_in_fork(decision_, task_, request) : std::nullopt) {
    if (verdict->verdict == Admit::kReplay) note_in_order(request, verdict);
    return *verdict;
  }
  if (request.only_replays) return {Admit::kLater};
  if (const auto verdict = check_earlier_calls(request)) {
    note_in_order(request, verdict);
    return *verdict;
  }
  if (auto failure = limit_reached(decision_.run, task_, request.step)) {
    fail_after_calls(task_, *std::move(failure));
    return {Admit::kStopping};
  }
  if (request.step.wait() == nullptr) return {Admit::kGo, record(std::move(request.step))};
  const Step& step = log_.step(record(request.step));
  if (!begins_with_wait(log_, step)) return {Admit::kGo, step.number};
  begin_wait(decision_, task_, step);
  note_in_order(request, Admission{Admit::kAwaitEvent});
  return {Admit::kAwaitEvent};
}

std::optional<Admission> Admitter::recall(StepBegan& asked) {
  if (asked.kind() == StepKind::kModel) order_.begin_turn(asked.path);
  const Step* rejection = asked.kind() == StepKind::kTool ? rejection_of(log_, asked.path) : nullptr;
  if (rejection != nullptr) return Admission{Admit::kReplay, rejection->number};
  if (is_being_asked(decision_.run, task_, asked.path)) return std::nullopt;
  if (const Step* recorded = log_.current(asked.path, asked.kind())) {
    if (auto parts = differing_parts(*recorded, asked); !parts.empty()) {
      std::vector<StepNumber> steps = with_dependents(log_, *recorded);
      // The call's own approval has been reviewed, and its edits may be the very difference.
      if (const Step* approval = log_.current(asked.path, StepKind::kApproval))
        std::erase(steps, approval->number);
      supersede(decision_, task_, std::move(steps), SupersedeCause::kDiverged, std::move(parts));
    } else if (asked.kind() == StepKind::kAgent) {
      return Admission{Admit::kGo, recorded->number};
    } else if (recorded->replays()) {
      return replay(*recorded);
    } else if (is_waiting(decision_.run, task_, *recorded)) {
      return Admission{Admit::kAwaitEvent};
    } else if (log_.ledger().find(recorded->entry()) != nullptr) {
      asked.as<ToolStep>()->continues = recorded->entry();
      // One that provably did not act is as good as new, so a left-over call may stand in for it.
      if (was_sent(log_.ledger(), asked)) return std::nullopt;
    }
  } else if (const Step* cleared = log_.cleared_opening(asked.path)) {
    // Nothing is left to withdraw, but the journal should still say what an edit changed.
    if (auto parts = differing_parts(*cleared, asked); !parts.empty()) {
      supersede(decision_, task_, {cleared->number}, SupersedeCause::kDiverged, std::move(parts));
    }
  }
  return recall_left_over(asked);
}

std::optional<Admission> Admitter::recall_left_over(StepBegan& asked) {
  auto* call = asked.as<ToolStep>();
  if (call == nullptr) return std::nullopt;
  const LedgerEntry* equal = LedgerSearch(log_.ledger(), task_.dag(), asked).equal_left_over(claimed_);
  if (equal == nullptr) return std::nullopt;
  call->continues = equal->first;
  // A child run is asked for its result again, so that a clear reaches it.
  call->reused = equal->state == EffectState::kDone && equal->role != WaitRole::kChild;
  if (call->reused) return replay(log_.step(record(asked)));
  claimed_.insert(equal->first);
  return std::nullopt;
}

// It comes before anyone is asked, so it leaves alone a call that an approval could still let run.
std::optional<Admission> Admitter::rule_out(const StepRequest& request) {
  const StepBegan& asked = request.step;
  if (!is_models_effect(asked) || was_sent(log_.ledger(), asked)) return std::nullopt;
  if (is_duplicate(request)) {
    return withhold(asked, "duplicate",
                    fmt::format("it equals call {} of the same answer, whose result stands for both",
                                first_equal(request)));
  }
  const Obstacle* obstacle = order_.obstacle_to(asked.path, {true, request.parallel, true});
  return obstacle != nullptr && obstacle->has_ended() ? drop_after(request, *obstacle) : std::nullopt;
}

// Questions 3 and 4. While a request about the call is open, it waits for the answer whatever else changes.
std::optional<Admission> Admitter::check_earlier_calls(StepRequest& request) {
  if (decision_.run.origin.fork) return std::nullopt;
  const StepBegan& asked = request.step;
  if (asked.kind() != StepKind::kTool) return std::nullopt;
  if (is_being_asked(decision_.run, task_, asked.path)) return ask_if_needed(request, std::nullopt);
  if (!asked.key().empty()) {
    const Result<KeyStatus> key = status_of_key(decision_.run, task_, asked);
    if (!key) {
      fail_attempt(decision_, task_, permanent(key.error()));
      return Admission{Admit::kStopping};
    }
    if (key->busy && purpose_ == Purpose::kBegin) {
      task_.attempt->wait_for_key(KeyWait::kOtherCall);
      decision_.run.keys->wake_after(decision_.run, task_, identity_of(asked), *key->busy);
    }
    if (key->busy) return Admission{Admit::kAwaitKey};
    if (key->equal) return reuse(asked, *key->equal);
    if (key->conflict) return ask_if_needed(request, precedent_of_key(*key->conflict, asked));
  }
  return ask_if_needed(request, find_precedent(decision_.run, task_, asked, request.may_repeat));
}

std::optional<Admission> Admitter::ask_if_needed(StepRequest& request, std::optional<Precedent> precedent) {
  StepBegan& asked = request.step;
  if (precedent && precedent->origin) warn_of(asked, *precedent);
  const LedgerEntry* resent = log_.ledger().find(asked.continues());
  if (resent != nullptr && resent->state == EffectState::kUnknown && asked.effect() == ToolEffect::kOnce &&
      !(resent->awaits_event && asked.wait() != nullptr)) {
    doubt_call(decision_, task_, log_.step(resent->holder),
               "it was cut off, and the tool is no longer declared idempotent");
    return Admission{Admit::kAwaitPerson};
  }
  if (is_approved(log_, asked.path)) return std::nullopt;
  if (precedent && precedent->is_left_over && request.patient) return Admission{Admit::kLater};
  if (!precedent && !request.needs_approval && !is_being_asked(decision_.run, task_, asked.path))
    return std::nullopt;
  request_approval(decision_, task_, request, std::move(precedent));
  return Admission{Admit::kAwaitPerson};
}

// An earlier call can act while a request is open, and a person's edit can make a call equal to one that has.
// Whoever approved it then had not seen that call, or not since it was sent again, and is asked once more.
void Admitter::warn_of(StepBegan& call, const Precedent& precedent) {
  call.as<ToolStep>()->origin = precedent.origin;
  const Step* approval = log_.current(call.path, StepKind::kApproval);
  if (approval == nullptr) return;
  if (approval->began.as<ApprovalStep>()->origin != precedent.origin ||
      precedent.sent_at > approval->began_at)
    supersede(decision_, task_, {approval->number}, SupersedeCause::kDiverged, {"earlier call"});
}

std::optional<Admission> Admitter::wait_for_turn(const StepRequest& request) {
  const StepBegan& asked = request.step;
  // A call that has left before is past its turn, and nothing but a resend can settle it.
  if (asked.kind() != StepKind::kTool || !asked.is_models_call() || was_sent(log_.ledger(), asked))
    return std::nullopt;
  const Obstacle* obstacle = order_.obstacle_to(
      asked.path, {asked.acts(), request.parallel, is_request(asked.path) || is_question(asked)});
  if (obstacle == nullptr) return std::nullopt;
  if (obstacle->has_ended()) return drop_after(request, *obstacle);
  if (obstacle->state == Obstacle::State::kActive) return Admission{Admit::kAwaitTurn};
  order_.update(asked.path, Obstacle::State::kBlocked);
  order_.block_callers(asked.path);
  return Admission{Admit::kAwaitPerson};
}

std::optional<Admission> Admitter::drop_after(const StepRequest& request, const Obstacle& failed) {
  const bool is_final = failed.state == Obstacle::State::kFailed;
  if (!is_final && task_.attempt->is_stopping()) return Admission{Admit::kStopping};
  const std::string why = fmt::format(
      "{} was to run before it and did not succeed. Do not call it again unless it is still right without "
      "that",
      failed.tool);
  if (is_being_asked(decision_.run, task_, request.step.path)) {
    supersede(decision_, task_, {log_.current(request.step.path, StepKind::kApproval)->number},
              SupersedeCause::kWithdrawn);
  }
  const Admission dropped = withhold(request.step, "not_run", why, is_final);
  note_in_order(request, dropped);
  return dropped;
}

// The step is recorded as a read, since nothing leaves.
Admission Admitter::withhold(StepBegan asked, std::string_view error, const std::string& why, bool replays) {
  order_.remove(asked.path);
  auto& call = std::get<ToolStep>(asked.details);
  call = ToolStep{.server = call.server, .edited = call.edited, .given = call.given, .withheld = true};
  const std::string message = fmt::format("This call did not run: {}.", why);
  StepFinished end{.step = record(std::move(asked)), .outcome = StepOutcome::kErrored};
  if (replays) {
    end.result = told_error(error, message);
  } else {
    end.outcome = StepOutcome::kNotSent;
    end.failure = Failure{FailureClass::kTransient, errors::kToolFailed, message};
  }
  decision_.record(task_, end);
  return {Admit::kReplay, end.step};
}

void Admitter::note_in_order(const StepRequest& request, const std::optional<Admission>& settled) {
  const StepBegan& call = request.step;
  if (request.has_effects && call.is_models_call())
    return order_.set(call.path, {.tool = call.name, .is_agent = true});
  if (!is_models_effect(call) && !request.is_void_effect) return;
  const Step* result = settled && settled->verdict == Admit::kReplay ? &log_.step(settled->step) : nullptr;
  if (result != nullptr && result->began.withheld()) {
    if (is_duplicate(request)) return;
    // It stops the calls after it as a request would: whether an approved one may pass is up to its cause.
    const auto state = result->replays() ? Obstacle::State::kFailed : Obstacle::State::kNoResult;
    return order_.set(call.path, {.state = state, .tool = call.name, .is_request = true});
  }
  first_equal(request);
  if (result != nullptr && result->end.outcome == StepOutcome::kSucceeded)
    return order_.succeed(call.path, call.name);
  Obstacle obstacle{.tool = call.name, .is_request = is_request(call.path) || is_question(call)};
  if (result != nullptr || request.is_void_effect) {
    obstacle.state = Obstacle::State::kFailed;
  } else if (is_being_asked(decision_.run, task_, call.path)) {
    obstacle.state = Obstacle::State::kBlocked;
  } else if (is_question(call) && settled && settled->verdict == Admit::kAwaitEvent) {
    obstacle.state = Obstacle::State::kBlocked;
    order_.block_callers(call.path);
  } else if (purpose_ == Purpose::kAsk || (settled && settled->verdict == Admit::kLater)) {
    return;  // It may never be begun, so nothing must wait for it.
  }
  order_.set(call.path, std::move(obstacle));
}

std::uint32_t Admitter::first_equal(const StepRequest& request) {
  return order_.first_equal(request.step.path, request.step.tool_id(),
                            request.first_fingerprint().front().digest);
}

// A request that was cancelled or has expired leaves its step behind, and that counts for nothing.
bool Admitter::is_request(const StepPath& path) const {
  const Step* approval = log_.current(path, StepKind::kApproval);
  return approval != nullptr && (approval->replays() || is_being_asked(decision_.run, task_, path));
}

// With a key, the second of two equal calls reuses the first one's result instead.
bool Admitter::is_duplicate(const StepRequest& request) {
  const StepBegan& call = request.step;
  return first_equal(request) != call.path.position() && !request.may_repeat && call.key().empty() &&
         !is_request(call.path);
}

// An attempt that stops only to ask people still makes the calls that they have approved.
bool Admitter::may_start(const StepPath& path) const {
  const Attempt& attempt = *task_.attempt;
  return !attempt.is_stopping() ||
         (!attempt.failure && attempt.stop_cause < AttemptStop::kSuspension && is_approved(log_, path) &&
          !task_.waits_for(WaitKind::kOutcomeUnknown) && !task_.waits_for(WaitKind::kCheck));
}

StepNumber Admitter::record(StepBegan step) {
  step.attempt = task_.attempts;
  decision_.record(task_, std::move(step));
  return log_.steps().back().number;
}

Admission Admitter::replay(const Step& step) const {
  const bool is_reused_now = step.began.reused() && step.number > earlier_steps_;
  if (purpose_ == Purpose::kBegin && (task_.replay_saves || is_reused_now)) {
    Usage& saved = task_.attempt->replayed;
    saved += step.end.usage;
    if (step.began.kind() == StepKind::kTool && !step.began.agent.empty() && !step.began.withheld())
      ++saved.tool_calls;
  }
  return {Admit::kReplay, step.number};
}

// The result is copied, so that this journal replays without the other.
Admission Admitter::reuse(StepBegan asked, const KeyedCall& earlier) {
  auto& call = std::get<ToolStep>(asked.details);
  call.continues = kNoStep;
  call.reused = true;
  call.origin = earlier.origin;
  const StepNumber step = record(std::move(asked));
  decision_.record(task_,
                   StepFinished{.step = step, .outcome = StepOutcome::kSucceeded, .result = earlier.result});
  return replay(log_.step(step));
}

}  // namespace perdure
