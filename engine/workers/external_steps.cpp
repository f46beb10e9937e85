#include "engine/workers/external_steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"

namespace perdure {

void ExternalSteps::on_request(Decision& decision, ExternalRequest request) {
  const bool may_free_others = !std::holds_alternative<ExternalStep>(request.body) &&
                               !std::holds_alternative<ExternalRelay>(request.body);
  std::visit([&](auto& body) { this->take(decision, request.id, std::move(body)); }, request.body);
  if (order().take_news() || may_free_others || task_.attempt->is_stopping()) admit_waiting(decision);
  end_if_idle(decision);
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalStep step) {
  if (step.wait) return take_wait(decision, id, std::move(step));
  auto path = path_of(step);
  if (path && paths_.is_claimed(*path))
    path = Error{errors::kConflict, fmt::format("the step at {} was begun already", path->text())};
  if (!path) return refuse(decision, id, path.error());
  const bool acts = step.effect != ToolEffect::kRead;
  if (const Step* failure = is_closed() || pause_.bars(*path, false) ? nullptr : failures_.take_next(*path)) {
    paths_.release(*path);
    ExternalReply reply{.request = id, .verdict = ExternalVerdict::kReplay, .end = failure->end};
    reply.end.outcome = StepOutcome::kErrored;
    return send(decision, std::move(reply));
  }
  if (acts && step.kind == StepKind::kTool && !step.needs_approval)
    step.needs_approval = failures_.doubt_about(*path, paths_);
  if (acts && !step.context.empty() && paths_.has_lookalike(intent_of(task_, step), step.context)) {
    step.needs_approval =
        "it differs from an earlier step only in what is not recorded (a variable, its folder or its input), "
        "so after a restart either may have been taken for the other; put the difference in its arguments or "
        "its key";
  }
  admit(decision, {id, std::move(step), *std::move(path)});
}

void ExternalSteps::take_wait(Decision& decision, std::uint64_t id, ExternalStep step) {
  const auto outer = open_.find(step.within);
  if (outer != open_.end() && outer->second.step.kind == StepKind::kTool)
    step.agent = agent_within(log_.step(step.within).began);
  if (const auto* sleep = step.wait->as<SleepWait>(); sleep != nullptr) {
    if (const WaitTarget* earlier = paths_.earlier_sleep(intent_of(task_, step), *sleep)) {
      if (step.patient) return send(decision, {.request = id, .verdict = ExternalVerdict::kLater});
      step.wait = *earlier;
      step.arguments = show(*earlier);
    } else if (paths_.sleeps_in_vain(intent_of(task_, step))) {
      return take(
          decision, id,
          ExternalAbort{permanent({errors::kConfiguration,
                                   "the process asks for a sleep of another length at each start, so it "
                                   "would never get past it. Give the sleep a name, or compute its "
                                   "length in a step"})});
    }
  }
  StepPath path = paths_.take_free(intent_of(task_, step));
  if (const Result<void> allowed = check_may_wait(step, path); !allowed) {
    paths_.release(path);
    return refuse(decision, id, allowed.error());
  }
  admit(decision, {id, std::move(step), std::move(path)});
}

Result<void> ExternalSteps::check_may_wait(const ExternalStep& step, const StepPath& path) const {
  const auto refusal = [&](std::string_view why) {
    return Error{errors::kConflict,
                 fmt::format("{} cannot wait here: a wait ends the process, {}", step.name, why)};
  };
  const Step* recorded = log_.current(path, StepKind::kTool);
  if (pause_.has_begun() && !step.parallel) return {};  // It is told to end in any case.
  if (recorded != nullptr && recorded->replays()) return {};
  if (log_.step(process_).began.effect() == ToolEffect::kOnce) {
    return refusal(
        "and the task has `effect: once`, so its outcome would be unknown. Remove that and make its effects "
        "steps, or wait in another task");
  }
  for (const auto& [number, open] : open_) {
    if (!log_.step(number).began.acts() || (step.parallel && number != step.within)) continue;
    return refusal(
        fmt::format("which would leave the outcome of {} (step {}) unknown. Wait before or after that step, "
                    "or give it the "
                    "effect `read` if it only waits and calls other steps",
                    open.step.name, number));
  }
  return {};
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalError error) {
  const auto found = open_.find(error.step);
  if (found == open_.end() || found->second.relayed) return refuse(decision, id, not_open(error.step));
  const ExternalStep& asked = found->second.step;
  StepFinished end =
      end_of_failed_call(log_.step(error.step), error.delivery, asked.on_error == OnError::kFail,
                         error.failure.value_or(Failure{FailureClass::kTransient, errors::kToolFailed,
                                                        abbreviate(error.result->content, 1000)}));
  std::optional<KeptError> kept;
  if (asked.kind == StepKind::kTool &&
      (error.replays ||
       process_keeps_error(log_.step(error.step), end, asked.parent != kNoStep, asked.on_error)))
    kept = KeptError{error.result, std::move(error.failure)};
  // For external_failures.hpp. What a pause has caused is no failure of the step's own.
  if (!kept && asked.kind == StepKind::kTool && asked.parent == kNoStep && !pause_.has_begun() &&
      end.outcome != StepOutcome::kUnknown)
    end.result = error.result;
  take(decision, id, std::move(end), std::move(kept));
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, StepFinished end,
                         std::optional<KeptError> kept) {
  const auto found = open_.find(end.step);
  if (found == open_.end() || found->second.relayed) return refuse(decision, id, not_open(end.step));
  Pending pending = std::move(open_.extract(found).mapped());
  pending.request = id;
  const Step& step = log_.step(end.step);
  if (pending.step.kind == StepKind::kModel) {
    if (end.outcome == StepOutcome::kSucceeded) {
      Answer answer = *end.answer;
      answer.provider_state = end.result->content.text();
      end.answer = std::make_shared<const Answer>(std::move(answer));
      end.usage.model_calls = 1;
    } else {
      end = {.step = end.step, .outcome = StepOutcome::kFailed, .failure = end.failure};
      if (end.failure) end.failure->type = errors::kModelResponse;
    }
    end.result.reset();
    end.usage = gateway_.end_step(decision, step, end.usage);
  } else {
    end.answer.reset();
    end.usage = {};
  }
  if (end.outcome == StepOutcome::kUnknown) end.outcome = outcome_when_cut_off(step);
  // An agent's step has no result of its own, and stays open until the agent gets to its end.
  if (pending.step.kind == StepKind::kAgent) {
    if (end.outcome != StepOutcome::kSucceeded) {
      paths_.release(pending.path);
      order().update(pending.path, Obstacle::State::kNoResult);
      return send(decision, {.request = id,
                             .verdict = ExternalVerdict::kReplay,
                             .end = {.step = end.step, .failure = end.failure}});
    }
    end.result.reset();
  }
  finish_step(decision, task_, {task_.attempts}, std::move(end), std::move(kept));
  if (step.end.outcome != StepOutcome::kUnknown) return pass_on(decision, pending, step);
  if (const auto delay = resend_delay(task_, step, pending.resends++)) {
    pending.delay = *delay;
    return admit(decision, std::move(pending));
  }
  if (step.began.effect() == ToolEffect::kIdempotent && !task_.attempt->is_stopping()) {
    Failure failure = *step.end.failure;
    failure.message = fmt::format("{}: {}", call_label(step.began.name, step.began.agent), failure.message);
    fail_attempt(decision, task_, std::move(failure));
  }
  tell_to_wait(decision, id);
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, const ExternalAsk& ask) {
  std::vector<StepPath> paths;
  for (const ExternalStep& step : ask.calls) {
    auto path = below_parent(step);
    if (!path) return refuse(decision, id, path.error());
    paths.push_back(*std::move(path));
  }
  std::vector<StepRequest> requests;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (is_closed() || paths_.is_claimed(paths[i])) continue;
    std::optional<ExternalCall> call = plan(decision, ask.calls[i], paths[i]);
    if (!call) return send(decision, {.request = id, .verdict = ExternalVerdict::kLater});
    requests.push_back(std::move(call->request));
  }
  if (!look_up_keys(decision.run, task_, requests)) {
    waiting_asks_.emplace_back(id, ask);
    return;
  }
  if (!ask_about_steps(decision, task_, {task_.attempts}, requests))
    return send(decision, {.request = id, .verdict = ExternalVerdict::kLater});
  bool must_wait = is_closed();
  for (const StepPath& path : paths) {
    if (!is_being_asked(decision.run, task_, path)) continue;
    pause_.note_wait(decision.run, task_, path);
    must_wait = true;
  }
  // An attempt that is stopping asks nobody, and that must not pass for an approval.
  const auto is_unanswered = [&](const StepRequest& request) {
    return request.needs_approval && log_.current(request.step.path, StepKind::kApproval) == nullptr;
  };
  if (must_wait || (decision.run.stop && std::ranges::any_of(requests, is_unanswered)))
    return tell_to_wait(decision, id);
  const bool is_rejected =
      std::ranges::any_of(paths, [&](const StepPath& path) { return rejection_of(log_, path) != nullptr; });
  send(decision, {.request = id, .is_rejection = is_rejected});
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalRelay relay) {
  const StepNumber within = relay.within;
  auto planned = gateway_.plan(decision.run, std::move(relay));
  if (!planned) return refuse(decision, id, planned.error());
  if (within != kNoStep) {
    const auto open = open_.find(within);
    if (open == open_.end() || open->second.step.kind != StepKind::kModel || open->second.relayed)
      return refuse(decision, id, not_open(within));
    auto reply = gateway_.send_within(decision, log_.step(within), id, *std::move(planned));
    if (reply && reply->verdict == ExternalVerdict::kWait) return tell_to_wait(decision, id);
    if (reply) send(decision, *std::move(reply));
    return;
  }
  StepPath path = paths_.take_free(intent_of(task_, planned->step));
  const Step* sent = log_.current(path, StepKind::kModel);
  if (sent != nullptr && gateway_.rejoin(sent->number, id)) return paths_.claim(path);
  if (sent == nullptr || !sent->replays()) gateway_.check_price(decision.run, planned->step.name);
  admit(decision, {id, std::move(planned->step), std::move(path), planned->transcript});
}

void ExternalSteps::take(Decision& /*decision*/, std::uint64_t /*id*/, ExternalLeave leave) {
  if (const auto open = open_.find(gateway_.abandon(leave.request));
      open != open_.end() && open->second.relayed)
    paths_.release(open->second.path);
  std::erase_if(waiting_, [&](const auto& waiting) {
    if (waiting.second.request != leave.request) return false;
    paths_.release(waiting.first);
    order().update(waiting.first, Obstacle::State::kNoResult);
    return true;
  });
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalLoss loss) {
  const auto open = open_.find(loss.step);
  if (open == open_.end() || open->second.relayed) return;
  open->second.resends = Limits::kResendsPerAttempt;  // Nobody is left to resend it.
  take(decision, id,
       StepFinished{.step = loss.step,
                    .outcome = StepOutcome::kUnknown,
                    .failure = Failure{FailureClass::kTransient, errors::kWorkerLost,
                                       "the process that began it ended while it was running"}});
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalFault fault) {
  if (fault.answer != kNoStep) {
    const auto path = paths_.below_parent(StepKind::kModel, fault.answer, 0);
    if (!path || !log_.step(fault.answer).end.answer) {
      return refuse(
          decision, id,
          {errors::kConflict, fmt::format("step {} is no answer that this process has", fault.answer)});
    }
  }
  fault_ = std::move(fault);
  send(decision, {.request = id});
}

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalAbort abort) {
  fail_attempt(decision, task_, std::move(abort.failure));
  tell_to_wait(decision, id);
}

void ExternalSteps::on_relayed(Decision& decision, StepNumber number, ModelReply reply) {
  ExternalReply told = gateway_.take_reply(decision.run, number, std::move(reply));
  const StepFinished& end = told.end;
  if (const auto open = open_.find(number); open != open_.end() && open->second.relayed) {
    finish_step(decision, task_, {task_.attempts}, end);
    if (end.answer) paths_.offer_calls(log_.step(number));
    if (!end.answer) paths_.release(open->second.path);
    open_.erase(open);
  }
  if (told.request != 0 && end.failure && task_.attempt->is_stopping()) {
    tell_to_wait(decision, told.request);
  } else if (told.request != 0) {
    fault_ = end.failure ? std::optional(ExternalFault{*end.failure}) : std::nullopt;
    send(decision, std::move(told));
  }
  end_if_idle(decision);
}

void ExternalSteps::on_woken(Decision& decision) {
  // The attempt is only waiting for the gateway's answers, and now has more to do after them.
  if (has_ended_) task_.attempt->stop(AttemptStop::kProcessEnded);
  for (const auto& [id, ask] : std::exchange(waiting_asks_, {})) take(decision, id, ask);
  admit_waiting(decision);
  end_if_idle(decision);
}

void ExternalSteps::admit_waiting(Decision& decision) {
  for (auto& waiting : std::exchange(waiting_, {})) {
    Pending& pending = waiting.second;
    const auto path = pending.step.parent == kNoStep ? pending.path : below_parent(pending.step);
    if (!path) {
      refuse(decision, pending.request, path.error());
    } else {
      admit(decision, std::move(pending));
    }
  }
}

Result<StepPath> ExternalSteps::path_of(const ExternalStep& step) {
  if (step.parent == kNoStep) return paths_.take_free(intent_of(task_, step));
  PERDURE_ASSIGN(StepPath path, below_parent(step));
  const auto agent = open_.find(step.parent);
  if (agent != open_.end() && !has_open_call(agent->second.path) &&
      !std::exchange(agent->second.has_opening, true))
    paths_.release_below(agent->second.path);
  return path;
}

bool ExternalSteps::has_open_call(const StepPath& below) const {
  const auto is_call = [&](const auto& held) {
    return held.second.step.kind != StepKind::kAgent && held.second.path.is_within(below);
  };
  return std::ranges::any_of(open_, is_call) ||
         ((!task_.attempt->is_stopping() || task_.attempt->key_wait == KeyWait::kLookup) &&
          std::ranges::any_of(waiting_, is_call));
}

// A process that was told to stop may go on asking for ever. Its calls get their time, and then it gets the
// grace period.
void ExternalSteps::end_if_idle(Decision& decision) {
  if (!pause_.was_stopped() || is_being_ended_ || has_ended_ || has_open_call(StepPath::of_plain_task()))
    return;
  is_being_ended_ = true;
  decision.effects.push_back({task_.number, process_, StopCall()});
}

std::optional<ExternalCall> ExternalSteps::plan(Decision& decision, const ExternalStep& step,
                                                const StepPath& path) {
  ExternalCall call = plan_external_call(decision, task_, step, path);
  if (!paths_.withdraw_earlier_forms(decision, task_, call.request)) return std::nullopt;
  return call;
}

void ExternalSteps::admit(Decision& decision, Pending pending) {
  const StepPath& path = pending.path;
  const bool is_parallel_wait = pending.step.wait && pending.step.parallel;
  if (is_closed() || pause_.bars(path, paths_.is_new_work(path) && !is_parallel_wait)) {
    paths_.release(path);
    pause_.note_stop();
    return tell_to_wait(decision, pending.request);
  }
  std::optional<ExternalCall> call = plan(decision, pending.step, path);
  if (call && pending.step.kind != StepKind::kModel &&
      !look_up_keys(decision.run, task_, {&call->request, 1})) {
    paths_.claim(path);
    waiting_.emplace(StepPath(path), std::move(pending));
    return;
  }
  const Admission admission =
      call ? begin_steps(decision, task_, {task_.attempts}, {&call->request, 1}).front()
           : Admission{Admit::kLater};
  if (admission.verdict == Admit::kLater) {
    paths_.release(path);
    return send(decision, {.request = pending.request, .verdict = ExternalVerdict::kLater});
  }
  pending.edit = call->request.edit;
  pending.step.patient = false;
  paths_.claim(path);
  // Without a parent it may be an equal step beside the one that was told to wait, which is then still to do.
  if (pending.step.parent != kNoStep && (admission.step != kNoStep || admission.verdict == Admit::kAwaitTurn))
    pause_.note_admitted(path);
  if (admission.verdict == Admit::kGo && call->refusal) {
    finish_step(decision, task_, {task_.attempts},
                {.step = admission.step, .outcome = StepOutcome::kErrored, .result = call->refusal});
  }
  if (admission.verdict == Admit::kGo && !call->refusal) {
    start(decision, std::move(pending), admission.step);
  } else if (admission.step != kNoStep) {
    if (pending.relayed) paths_.offer_calls(log_.step(admission.step));
    pass_on(decision, pending, log_.step(admission.step));
  } else if (admission.verdict == Admit::kAwaitTurn ||
             (admission.verdict == Admit::kAwaitKey && !task_.attempt->is_stopping())) {
    waiting_.emplace(StepPath(path), std::move(pending));
  } else {
    pause_.note_wait(decision.run, task_, path);
    if (!is_parallel_wait) paths_.release(path);  // An equal one beside it is a second wait.
    tell_to_wait(decision, pending.request);
  }
}

void ExternalSteps::start(Decision& decision, Pending pending, StepNumber number) {
  const Step& step = log_.step(number);
  if (step.began.kind() == StepKind::kModel) task_.attempt->calls.emplace(number, StepKind::kModel);
  if (pending.relayed) {
    gateway_.send(decision, number, pending.request, pending.relayed);
  } else {
    send(decision, {.request = pending.request,
                    .end = {.step = number, .outcome = StepOutcome::kOpen},
                    .edit = pending.edit,
                    .idempotency_key = step.began.acts() ? idempotency_key(decision.run, task_, step) : "",
                    .delay = pending.delay});
  }
  open_.insert_or_assign(number, std::move(pending));
}

void ExternalSteps::pass_on(Decision& decision, const Pending& pending, const Step& step) {
  if (!step.replays()) paths_.release(pending.path);
  if (step.replays() && fault_ && fault_->answer != step.number) fault_.reset();
  ExternalReply reply{.request = pending.request,
                      .verdict = ExternalVerdict::kReplay,
                      .end = step.end,
                      .is_rejection = step.began.kind() == StepKind::kApproval,
                      .edit = pending.edit};
  reply.end.step = step.number;
  // Of a wait, that would be a model's form of the error.
  if ((step.began.wait() != nullptr && step.end.failure) || !step.replays()) reply.end.result.reset();
  send(decision, std::move(reply));
}

void ExternalSteps::tell_to_wait(Decision& decision, std::uint64_t id) {
  if (task_.attempt->is_stopping()) pause_.note_stop();
  send(decision,
       {.request = id, .verdict = ExternalVerdict::kWait, .failure = failure_in_sight(decision.run, task_)});
}

Error ExternalSteps::not_open(StepNumber step) {
  return {errors::kConflict, fmt::format("step {} is not open, or this process did not begin it", step)};
}

void ExternalSteps::refuse(Decision& decision, std::uint64_t id, const Error& error) const {
  send(decision, {.request = id, .verdict = ExternalVerdict::kRefused, .failure = permanent(error)});
}

void ExternalSteps::send(Decision& decision, ExternalReply reply) const {
  if (reply.request == 0) return;
  decision.effects.push_back(
      {task_.number, kNoStep, std::make_shared<const ExternalReply>(std::move(reply))});
}

bool ExternalSteps::on_process_end(Decision& decision, ToolReply& exit) {
  Attempt& attempt = *task_.attempt;
  const bool succeeded = exit.delivery == Delivery::kSucceeded;
  attempt.key_wait = KeyWait::kNone;
  has_ended_ = true;
  waiting_.clear();
  waiting_asks_.clear();
  gateway_.abandon_all();
  finish_open_steps(decision, succeeded);
  if (pause_.has_begun() || (succeeded && attempt.failure)) {
    // If a person has answered meanwhile, there is more to do than to wait.
    if (!pause_.is_unanswered(decision.run, task_)) attempt.stop(AttemptStop::kProcessEnded);
    return false;
  }
  if (succeeded) stop_attempt(decision, task_, AttemptStop::kProcessEnded);
  if (!fault_ || (exit.delivery != Delivery::kErrored && exit.delivery != Delivery::kRefused)) return true;
  exit.failure = {fault_->failure.cause, fault_->failure.type,
                  fmt::format("{}; then {}", fault_->failure.message, exit.failure.message),
                  fault_->failure.retry_after};
  if (fault_->answer != kNoStep && log_.step(fault_->answer).replays())
    withdraw_invalid_answer(decision, task_, fault_->answer);
  return true;
}

void ExternalSteps::finish_open_steps(Decision& decision, bool has_succeeded) {
  const Failure lost{FailureClass::kTransient, errors::kWorkerLost,
                     "the task's process ended while it was running"};
  // An answer that the gateway is still waiting for is paid for, so it is recorded for the next attempt.
  std::erase_if(open_, [&](const auto& open) {
    const auto& [number, pending] = open;
    if (pending.relayed) return false;
    if (pending.step.kind == StepKind::kAgent) return true;
    const Step& step = log_.step(number);
    const Usage usage = gateway_.end_step(decision, step, {});
    finish_step(decision, task_, {task_.attempts},
                {.step = number, .outcome = outcome_when_cut_off(step), .failure = lost, .usage = usage});
    if (step.began.acts() && has_succeeded) {
      fail_attempt(decision, task_,
                   {lost.cause, lost.type,
                    fmt::format("{}: {}", call_label(step.began.name, step.began.agent), lost.message)});
    }
    return true;
  });
}

void ExternalSteps::on_success(Decision& decision) { paths_.withdraw_unclaimed(decision, task_); }

}  // namespace perdure
