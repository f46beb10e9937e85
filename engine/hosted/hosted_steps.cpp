// The requests of a running process. process_end.cpp has what happens when it has ended.

#include "engine/hosted/hosted_steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/hosted/relay.hpp"
#include "engine/run/stopping.hpp"
#include "engine/steps/approval.hpp"
#include "engine/steps/limits.hpp"

namespace perdure {
namespace {

Error not_open(StepNumber step) {
  return {errors::kConflict, fmt::format("step {} is not open, or this process did not begin it", step)};
}

}  // namespace

void HostedSteps::on_request(Decision& decision, HostedRequest request) {
  std::visit([&](auto& body) { this->take(decision, request.id, std::move(body)); }, request.body);
}

void HostedSteps::take(Decision& decision, std::uint64_t id, HostedStep step) {
  auto path = place_of(step);
  if (path && places_.is_claimed(*path))
    path = Error{errors::kConflict, fmt::format("the step at {} was begun already", format_path(*path))};
  if (!path) return refuse(decision, id, path.error());
  admit(decision, {id, std::move(step), *std::move(path)});
}

void HostedSteps::take(Decision& decision, std::uint64_t id, StepFinished end) {
  const auto found = open_.find(end.step);
  if (found == open_.end() || found->second.relayed) return refuse(decision, id, not_open(end.step));
  Pending pending = std::move(open_.extract(found).mapped());
  pending.request = id;
  const Step& step = log_.step(end.step);
  if (pending.step.kind == StepKind::kModel) {
    if (!relays_.contains(step.number)) task_.attempt->calls.erase(step.number);
    if (end.outcome == StepOutcome::kSucceeded) {
      Answer answer = *end.answer;
      answer.echo = end.result->content;
      end.answer = std::make_shared<const Answer>(std::move(answer));
      end.usage.model_calls = 1;
    } else {
      end = {.step = end.step, .outcome = StepOutcome::kFailed, .failure = end.failure};
      if (end.failure) end.failure->type = errors::kModelResponse;
    }
    end.result.reset();
    if (model_) end.usage = priced(end.usage, *model_->model);
    if (pending.usage != Usage()) end.usage = pending.usage;
  } else {
    end.answer.reset();
    end.usage = {};
  }
  if (end.outcome == StepOutcome::kUnknown && step.began.effect == ToolEffect::kRead)
    end.outcome = StepOutcome::kFailed;
  // An agent's step has no result of its own, and stays open until the agent gets to its end.
  if (pending.step.kind != StepKind::kAgent) {
    finish_step(decision, task_, {task_.attempts}, std::move(end));
  } else if (end.outcome == StepOutcome::kSucceeded) {
    finish_step(decision, task_, {task_.attempts}, {.step = end.step, .outcome = end.outcome});
  }
  if (step.end.outcome != StepOutcome::kUnknown) return pass_on(decision, pending, step);
  if (step.began.effect == ToolEffect::kIdempotent) {
    if (pending.resends++ < Limits::kResendsPerAttempt) return admit(decision, std::move(pending));
    Failure failure = *step.end.failure;
    failure.message = fmt::format("{}: {}", call_label(step.began.name, step.began.agent), failure.message);
    fail_attempt(decision, task_, std::move(failure));
  }
  tell_to_wait(decision, id);
}

void HostedSteps::take(Decision& decision, std::uint64_t id, const HostedAsk& ask) {
  std::vector<StepPath> paths;
  for (const HostedStep& step : ask.calls) {
    auto path = places_.below_parent(step);
    if (!path) return refuse(decision, id, path.error());
    paths.push_back(*std::move(path));
  }
  std::vector<StepRequest> requests;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!is_closed_ && !places_.is_claimed(paths[i]))
      requests.push_back(plan(decision, ask.calls[i], paths[i]).request);
  }
  ask_about_steps(decision, task_, {task_.attempts}, requests);
  bool must_wait = is_closed_;
  for (const StepPath& path : paths) {
    if (!is_being_asked(decision.run, task_, path)) continue;
    questions_.insert(path);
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

void HostedSteps::take(Decision& decision, std::uint64_t id, HostedRelay relay) {
  if (!model_) {
    return refuse(
        decision, id,
        {errors::kUsage, fmt::format("task {} names no `model` for the gateway to use", task_.def->id)});
  }
  const StepNumber within = relay.within;
  auto planned = plan_relay(*model_, std::move(relay));
  if (!planned) return refuse(decision, id, planned.error());
  if (within != kNoStep) {
    const auto open = open_.find(within);
    if (open == open_.end() || open->second.step.kind != StepKind::kModel || relays_.contains(within))
      return refuse(decision, id, not_open(within));
    if (task_.attempt->stopping) return tell_to_wait(decision, id);
    return this->relay(decision, within, id, planned->transcript);
  }
  StepPath path = places_.take_free(intent_of(task_, planned->step));
  // A client that gave up waiting asks again, and gets the answer that is on its way.
  if (const Step* sent = log_.current(path, StepKind::kModel);
      sent != nullptr && relays_.contains(sent->number)) {
    places_.claim(path);
    relays_[sent->number] = id;
    return;
  }
  admit(decision, {id, std::move(planned->step), std::move(path), planned->transcript});
}

void HostedSteps::take(Decision& /*decision*/, std::uint64_t /*id*/, HostedLeave leave) {
  for (auto& [number, request] : relays_) {
    if (request != leave.request) continue;
    request = 0;
    if (const auto open = open_.find(number); open != open_.end() && open->second.relayed)
      places_.release(open->second.path);
  }
  std::erase_if(waiting_for_keys_, [&](const Pending& pending) {
    if (pending.request == leave.request) places_.release(pending.path);
    return pending.request == leave.request;
  });
}

void HostedSteps::take(Decision& decision, std::uint64_t id, HostedFault fault) {
  if (fault.answer != kNoStep) {
    const auto path = places_.below_parent({.kind = StepKind::kModel, .parent = fault.answer});
    if (!path || !log_.step(fault.answer).end.answer) {
      return refuse(
          decision, id,
          {errors::kConflict, fmt::format("step {} is no answer that this process has", fault.answer)});
    }
  }
  fault_ = std::move(fault);
  send(decision, {.request = id});
}

void HostedSteps::on_relayed(Decision& decision, StepNumber number, ModelReply reply) {
  const std::uint64_t id = relays_.extract(number).mapped();
  const auto open = open_.find(number);
  StepFinished end{
      .step = number, .outcome = StepOutcome::kFailed, .usage = priced(reply.usage, *model_->model)};
  if (auto* answer = std::get_if<Answer>(&reply.outcome)) {
    end.outcome = StepOutcome::kSucceeded;
    end.answer = std::make_shared<const Answer>(std::move(*answer));
  } else {
    end.failure = std::get<Failure>(std::move(reply.outcome));
  }
  const bool is_own_step = open != open_.end() && open->second.relayed;
  if (is_own_step) {
    finish_step(decision, task_, {task_.attempts}, end);
    if (end.answer) places_.offer_calls(log_.step(number));
    if (!end.answer) places_.release(open->second.path);
    open_.erase(open);
  } else if (open != open_.end()) {
    open->second.usage += end.usage;
    task_.attempt->calls.emplace(number, StepKind::kModel);
  }
  if (id == 0) return;
  if (end.failure && task_.attempt->stopping) return tell_to_wait(decision, id);
  const std::optional<Failure>& flaw = end.failure || !reply.trouble ? end.failure : reply.trouble->flaw;
  fault_.reset();
  if (flaw) fault_ = {*flaw, end.answer ? number : kNoStep};
  send(decision, {.request = id, .verdict = HostedVerdict::kReplay, .end = end, .trouble = reply.trouble});
}

void HostedSteps::on_woken(Decision& decision) {
  for (Pending& pending : std::exchange(waiting_for_keys_, {})) admit(decision, std::move(pending));
}

Result<StepPath> HostedSteps::place_of(const HostedStep& step) {
  if (step.parent != kNoStep) return places_.below_parent(step);
  return places_.take_free(intent_of(task_, step));
}

HostedCall HostedSteps::plan(Decision& decision, const HostedStep& step, const StepPath& path) {
  HostedCall call = plan_hosted_call(decision, task_, step, path);
  if (const StepNumber earlier = places_.earlier_form_of(call.request.step); earlier != kNoStep)
    supersede(decision, task_, {earlier}, SupersedeCause::kUnasked);
  return call;
}

// Work that was under way beside a question goes on. What is new may be that of a script which ignored it.
bool HostedSteps::comes_after_question(Decision& decision, const StepPath& path) {
  if (questions_.empty() || questions_.contains(path)) return is_closed_;
  const bool is_new = places_.opens_new_thread(path) && !places_.is_claimed({1, path[1], 1});
  const auto is_cause = [&](const StepPath& question) { return follows_from(path, question); };
  if (!is_new && std::ranges::none_of(questions_, is_cause)) return is_closed_;
  if (open_.empty() && !std::exchange(is_closed_, true))
    decision.effects.push_back({task_.number, process_, StopCall()});
  return true;
}

void HostedSteps::admit(Decision& decision, Pending pending) {
  const StepPath& path = pending.path;
  if (comes_after_question(decision, path)) {
    places_.release(path);
    was_stopped_ = true;
    return tell_to_wait(decision, pending.request);
  }
  HostedCall call = plan(decision, pending.step, path);
  pending.edit = call.edit;
  places_.claim(path);
  bool& waits_for_key = task_.attempt->waits_for_key;
  const bool others_wait = std::exchange(waits_for_key, false);
  const Admission admission = begin_steps(decision, task_, {task_.attempts}, {&call.request, 1}).front();
  const bool is_key_in_use = std::exchange(waits_for_key, waits_for_key || others_wait);
  if (admission.verdict != Admit::kWait) questions_.erase(path);
  if (admission.verdict == Admit::kGo && call.refusal) {
    finish_step(decision, task_, {task_.attempts},
                {.step = admission.step, .outcome = StepOutcome::kErrored, .result = call.refusal});
  }
  if (admission.verdict == Admit::kGo && !call.refusal) {
    start(decision, std::move(pending), admission.step);
  } else if (admission.verdict != Admit::kWait) {
    if (pending.relayed) places_.offer_calls(log_.step(admission.step));
    pass_on(decision, pending, log_.step(admission.step));
  } else if (is_key_in_use && !task_.attempt->stopping) {
    waiting_for_keys_.push_back(std::move(pending));
  } else {
    if (is_being_asked(decision.run, task_, path)) questions_.insert(path);
    places_.release(path);
    tell_to_wait(decision, pending.request);
  }
}

void HostedSteps::start(Decision& decision, Pending pending, StepNumber number) {
  const Step& step = log_.step(number);
  if (step.began.kind == StepKind::kModel) task_.attempt->calls.emplace(number, StepKind::kModel);
  if (pending.relayed) {
    relay(decision, number, pending.request, pending.relayed);
  } else {
    const bool acts = step.began.effect != ToolEffect::kRead;
    send(decision, {.request = pending.request,
                    .end = {.step = number, .outcome = StepOutcome::kOpen},
                    .edit = pending.edit,
                    .idempotency_key = acts ? idempotency_key(decision.run, task_, step) : "",
                    .delay = kResendDelay * pending.resends});
  }
  open_.insert_or_assign(number, std::move(pending));
}

void HostedSteps::relay(Decision& decision, StepNumber number, std::uint64_t id,
                        std::shared_ptr<const Transcript> sent) {
  relays_[number] = id;
  decision.effects.push_back({task_.number, number, ModelCall{std::move(sent)}});
}

void HostedSteps::pass_on(Decision& decision, const Pending& pending, const Step& step) {
  if (!step.replays()) places_.release(pending.path);
  if (step.replays() && fault_ && fault_->answer != step.number) fault_.reset();
  HostedReply reply{.request = pending.request,
                    .verdict = HostedVerdict::kReplay,
                    .end = step.end,
                    .is_rejection = step.began.kind == StepKind::kApproval,
                    .edit = pending.edit};
  reply.end.step = step.number;
  send(decision, std::move(reply));
}

void HostedSteps::tell_to_wait(Decision& decision, std::uint64_t id) {
  was_stopped_ |= task_.attempt->stopping;
  send(decision,
       {.request = id, .verdict = HostedVerdict::kWait, .failure = failure_in_sight(decision.run, task_)});
}

void HostedSteps::refuse(Decision& decision, std::uint64_t id, const Error& error) const {
  send(decision, {.request = id, .verdict = HostedVerdict::kRefused, .failure = permanent(error)});
}

void HostedSteps::send(Decision& decision, HostedReply reply) const {
  decision.effects.push_back({task_.number, kNoStep, std::make_shared<const HostedReply>(std::move(reply))});
}

}  // namespace perdure
