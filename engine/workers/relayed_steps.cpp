// A process's requests to the gateway: each is a model step, or is made within one that the process began.

#include <fmt/core.h>

#include "engine/replay/limits.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/external_prices.hpp"
#include "engine/workers/external_steps.hpp"

namespace perdure {

void ExternalSteps::take(Decision& decision, std::uint64_t id, ExternalRelay relay) {
  if (!model_) {
    return refuse(
        decision, id,
        {errors::kUsage, fmt::format("task {} names no `model` for the gateway to use", task_.def->id)});
  }
  const StepNumber within = relay.within;
  auto planned = plan_relay(*model_, std::move(relay));
  if (!planned) return refuse(decision, id, planned.error());
  if (within != kNoStep) return relay_within(decision, within, id, *std::move(planned));
  StepPath path = paths_.take_free(intent_of(task_, planned->step));
  // A client that gave up waiting asks again, and gets the answer that is on its way.
  const Step* sent = log_.current(path, StepKind::kModel);
  if (sent != nullptr && relays_.contains(sent->number)) {
    paths_.claim(path);
    relays_[sent->number] = id;
    return;
  }
  if (sent == nullptr || !sent->replays()) {
    if (auto failure = ExternalPrices(decision.run, task_, *model_).uncountable(planned->step.name))
      fail_after_calls(task_, *std::move(failure));
  }
  admit(decision, {id, std::move(planned->step), std::move(path), planned->transcript});
}

void ExternalSteps::relay_within(Decision& decision, StepNumber number, std::uint64_t id,
                                 PlannedRelay planned) {
  const auto open = open_.find(number);
  if (open == open_.end() || open->second.step.kind != StepKind::kModel || open->second.relayed)
    return refuse(decision, id, not_open(number));
  Pending& pending = open->second;
  const bool is_asked_again = pending.latest == planned.step.request;
  if (const auto sent = relays_.find(number); sent != relays_.end()) {
    if (!is_asked_again || sent->second != 0) {
      return refuse(decision, id,
                    {errors::kConflict, fmt::format("step {} has another request under way", number)});
    }
    sent->second = id;
    return;
  }
  if (auto unheard = std::exchange(pending.unheard, {}); unheard && is_asked_again) {
    unheard->request = id;
    return send(decision, *std::move(unheard));
  }
  if (Usage used = pending.usage; used.model_calls > 0) {
    --used.model_calls;  // The step counts as one that is under way.
    if (auto failure = limit_reached(decision.run, task_, log_.step(number).began, used))
      fail_after_calls(task_, *std::move(failure));
  }
  if (auto failure = ExternalPrices(decision.run, task_, *model_).uncountable(planned.step.name))
    fail_after_calls(task_, *std::move(failure));
  if (task_.attempt->is_stopping()) return tell_to_wait(decision, id);
  pending.step.name = planned.step.name;  // The request knows best which model is to be paid.
  pending.latest = std::move(planned.step.request);
  relay(decision, number, id, planned.transcript);
}

void ExternalSteps::relay(Decision& decision, StepNumber number, std::uint64_t id,
                          std::shared_ptr<const Transcript> sent) {
  relays_[number] = id;
  decision.effects.push_back({task_.number, number, ModelCall{std::move(sent)}});
}

// An answer that came after its step had ended could be neither recorded nor counted.
void ExternalSteps::drop_model_call(Decision& decision, StepNumber number) {
  if (relays_.contains(number)) {
    decision.effects.push_back({task_.number, number, StopCall{true}});
  } else {
    task_.attempt->calls.erase(number);
  }
}

void ExternalSteps::on_relayed(Decision& decision, StepNumber number, ModelReply reply) {
  const std::uint64_t id = relays_.extract(number).mapped();
  const auto open = open_.find(number);
  StepFinished end{.step = number, .outcome = StepOutcome::kFailed, .usage = reply.usage};
  if (open != open_.end())
    end.usage = ExternalPrices(decision.run, task_, *model_).priced_as(reply.usage, open->second.step.name);
  if (auto* answer = std::get_if<Answer>(&reply.outcome)) {
    end.outcome = StepOutcome::kSucceeded;
    end.answer = std::make_shared<const Answer>(std::move(*answer));
  } else {
    end.failure = std::get<Failure>(std::move(reply.outcome));
  }
  ExternalReply told{
      .request = id, .verdict = ExternalVerdict::kReplay, .end = end, .trouble = reply.trouble};
  if (open != open_.end() && open->second.relayed) {
    finish_step(decision, task_, {task_.attempts}, end);
    if (end.answer) paths_.offer_calls(log_.step(number));
    if (!end.answer) paths_.release(open->second.path);
    open_.erase(open);
  } else if (open != open_.end()) {
    open->second.usage += end.usage;
    if (id == 0 && end.answer) open->second.unheard = told;
    task_.attempt->calls.emplace(number, StepKind::kModel);
  }
  if (id != 0 && end.failure && task_.attempt->is_stopping()) {
    tell_to_wait(decision, id);
  } else if (id != 0) {
    fault_ = end.failure ? std::optional(ExternalFault{*end.failure}) : std::nullopt;
    send(decision, std::move(told));
  }
  end_if_idle(decision);
}

}  // namespace perdure
