#include "engine/workers/gateway_calls.hpp"

#include <fmt/core.h>

#include "engine/replay/limits.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/external_prices.hpp"

namespace perdure {

Result<PlannedRelay> GatewayCalls::plan(const Run& run, ExternalRelay relay) const {
  if (model_) return plan_relay(*model_, ExternalPrices(run, task_, *model_), std::move(relay));
  return Error{errors::kUsage, fmt::format("task {} names no `model` for the gateway to use", task_.def->id)};
}

void GatewayCalls::check_price(const Run& run, std::string_view model) const {
  if (auto failure = ExternalPrices(run, task_, *model_).uncountable(model))
    fail_after_calls(task_, *std::move(failure));
}

void GatewayCalls::send(Decision& decision, StepNumber step, std::uint64_t request,
                        std::shared_ptr<const Transcript> sent) {
  under_way_[step] = {request, sent->model_name};
  decision.effects.push_back(
      {task_.number, step, ModelCall{.transcript = std::move(sent), .client = request}});
}

std::optional<ExternalReply> GatewayCalls::send_within(Decision& decision, const Step& step,
                                                       std::uint64_t request, PlannedRelay planned) {
  Within& within = within_[step.number];
  const bool is_asked_again = within.latest == planned.step.request;
  if (const auto sent = under_way_.find(step.number); sent != under_way_.end()) {
    if (!is_asked_again || sent->second.request != 0) {
      return ExternalReply{
          .request = request,
          .verdict = ExternalVerdict::kRefused,
          .failure = permanent(
              {errors::kConflict, fmt::format("step {} has another request under way", step.number)})};
    }
    sent->second.request = request;
    return std::nullopt;
  }
  if (auto unheard = std::exchange(within.unheard, {}); unheard && is_asked_again) {
    unheard->request = request;
    return unheard;
  }
  if (Usage used = within.usage; used.model_calls > 0) {
    --used.model_calls;  // The step counts as one that is under way.
    if (auto failure = limit_reached(decision.run, task_, step.began, used))
      fail_after_calls(task_, *std::move(failure));
  }
  check_price(decision.run, planned.step.name);
  if (task_.attempt->is_stopping())
    return ExternalReply{.request = request, .verdict = ExternalVerdict::kWait};
  within.latest = std::move(planned.step.request);
  send(decision, step.number, request, std::move(planned.transcript));
  return std::nullopt;
}

bool GatewayCalls::rejoin(StepNumber step, std::uint64_t request) {
  const auto call = under_way_.find(step);
  if (call == under_way_.end()) return false;
  call->second.request = request;
  return true;
}

StepNumber GatewayCalls::abandon(std::uint64_t request) {
  for (auto& [step, call] : under_way_) {
    if (call.request != request) continue;
    call.request = 0;
    return step;
  }
  return kNoStep;
}

void GatewayCalls::abandon_all() {
  for (auto& call : under_way_) call.second.request = 0;
}

ExternalReply GatewayCalls::take_reply(const Run& run, StepNumber step, ModelReply reply) {
  const Call call = std::move(under_way_.extract(step).mapped());
  ExternalReply told{
      .request = call.request,
      .verdict = ExternalVerdict::kReplay,
      .end = {.step = step, .usage = ExternalPrices(run, task_, *model_).priced_as(reply.usage, call.model)},
      .trouble = reply.trouble};
  if (auto* answer = std::get_if<Answer>(&reply.outcome)) {
    told.end.outcome = StepOutcome::kSucceeded;
    told.end.answer = std::make_shared<const Answer>(std::move(*answer));
  } else {
    told.end.failure = std::get<Failure>(std::move(reply.outcome));
    // The process could catch that, and go on as if all were well.
    if (told.end.failure->type == errors::kBudgetSpent) fail_after_calls(task_, *told.end.failure);
  }
  if (const auto within = within_.find(step); within != within_.end()) {
    within->second.usage += told.end.usage;
    if (call.request == 0 && told.end.answer) within->second.unheard = told;
    task_.attempt->calls.emplace(step, StepKind::kModel);  // The step is still open.
  }
  return told;
}

Usage GatewayCalls::end_step(Decision& decision, const Step& step, const Usage& reported) {
  // An answer that came after its step had ended could be neither recorded nor counted.
  if (under_way_.contains(step.number)) {
    decision.effects.push_back({task_.number, step.number, StopCall{true}});
  } else {
    task_.attempt->calls.erase(step.number);
  }
  if (const auto within = within_.extract(step.number); within && within.mapped().usage != Usage())
    return within.mapped().usage;
  if (reported.model_calls > 0 && !task_.dag().budgets.empty()) {
    fail_after_calls(
        task_, permanent({errors::kConfiguration,
                          fmt::format("the DAG has `budgets`, but the task's process asked {} without the "
                                      "gateway, where no budget can hold it. Give the task a `model`, let "
                                      "its client use the gateway, and clear it",
                                      to_json(Json(step.began.name)))}));
  }
  if (!model_ || reported.tokens() == 0) return reported;
  // Only now is it clear that the gateway had no part in the call.
  check_price(decision.run, step.began.name);
  return ExternalPrices(decision.run, task_, *model_).priced_as(reported, step.began.name);
}

}  // namespace perdure
