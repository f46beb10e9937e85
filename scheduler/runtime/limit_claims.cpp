#include "scheduler/runtime/limit_claims.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/digest.hpp"
#include "engine/base/text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/calls/request_size.hpp"
#include "engine/replay/limits.hpp"
#include "engine/state/task_scope.hpp"
#include "operators/models/endpoint.hpp"

namespace perdure {
namespace {

std::string short_digest(std::string_view text) { return to_hex(sha256({text})).substr(0, 32); }

Result<Money> most_cost_of(const Transcript& request, const RequestSize& size) {
  if (!request.model->price || !size.most_output) {
    return Error{
        errors::kConfiguration,
        fmt::format(
            "the DAG has `budgets`, but nothing bounds the cost of a request to {}. {}, and clear the task",
            to_json(Json(request.model_name)),
            request.model->price
                ? "Cap its output, as with `max_tokens` in the request or the model's `settings`"
                : "Add a model with that `name` and a `price` under `models`")};
  }
  const Usage plain{.input_tokens = size.most_input, .output_tokens = *size.most_output};
  Usage written = plain;
  written.cache_write_tokens = size.most_input;
  return std::max(priced(plain, *request.model).cost, priced(written, *request.model).cost);
}

// A wait ends a task's own process, and what that does outside its steps would happen again.
bool may_start_again(const TaskDef& task) {
  const auto* process = std::get_if<CallWork>(&task.work);
  return process == nullptr || (task.retry.retries > 0 && process->effect != ToolEffect::kOnce);
}

}  // namespace

std::string describe_wait(const LimitClaim& claim) {
  if (const auto* budget = std::get_if<BudgetClaim>(&claim.what))
    return fmt::format("waits, since other requests have reserved the rest of the budget {}\n", budget->name);
  return fmt::format("waits for the model's `{}`\n",
                     std::holds_alternative<RateClaim>(claim.what) ? "rate" : "max_concurrency");
}

Result<std::vector<LimitClaim>> claims_of_request(const Run& run, const Task& task, const Transcript& request,
                                                  bool is_shared) {
  std::vector<LimitClaim> claims;
  const ModelDef& model = *request.model;
  const ByName<BudgetDef>& budgets = task.dag().budgets;
  const bool counts_concurrency = model.max_concurrency && (is_shared || model.rate || !budgets.empty());
  if (model.api >= ModelApi::kScripted || (budgets.empty() && !model.rate && !counts_concurrency))
    return claims;
  const RequestSize size = size_of_request(request);
  const std::string queue = short_digest(provider_queue_of(request));
  if (counts_concurrency) claims.push_back({"model/" + queue, ConcurrencyClaim{*model.max_concurrency}});
  if (model.rate) {
    claims.push_back({fmt::format("model/{}/{}", queue, model.rate->per.count()),
                      RateClaim{*model.rate, size.likely_input + size.most_output.value_or(0)}});
  }
  for (const auto& [name, budget] : budgets) {
    const Result<std::string> key = budget_key_of(budget, TaskScope::of_inputs(run, task));
    if (!key) return in_key("budget " + name, key.error());
    PERDURE_ASSIGN(const Money most, most_cost_of(request, size));
    const bool waits = budget.waits && may_start_again(*task.def);
    const std::string dag = budget.is_shared ? "" : run.origin.dag;
    claims.push_back(
        {fmt::format("{}{}/{}/{}/{}", kBudgetPrefix, dag, name, name_of(budget.per), short_digest(*key)),
         BudgetClaim{name, *key, dag, run.id, budget.per, budget.cost, most, waits}});
  }
  std::ranges::sort(std::span(claims).last(budgets.size()), {}, &LimitClaim::row);
  return claims;
}

Result<std::string> budget_key_of(const BudgetDef& budget, const Scope& scope) {
  return budget.by ? render_key(*budget.by, scope) : std::string();
}

Failure budget_failure(const BudgetClaim& claim, const LimitAnswers::Spent& spent, Timestamp now) {
  const std::string budget =
      fmt::format("the budget {}{}", claim.name,
                  claim.key.empty() ? "" : " for " + to_json(Json(abbreviate(claim.key, 100))));
  if (claim.most > claim.limit) {
    return permanent(
        {errors::kBudgetSpent,
         fmt::format("a request can cost up to {}, which is more than all {} of {}. Raise it, or make the "
                     "request or the model's cap on output smaller, and clear the task",
                     amount_of(claim.most), amount_of(claim.limit), budget)});
  }
  Failure failure = permanent(
      {errors::kBudgetSpent,
       fmt::format("{} has spent {} of its {}, and the next request can cost up to {}. It starts anew at {}",
                   budget, amount_of(spent.spent), amount_of(claim.limit), amount_of(claim.most),
                   format_timestamp(spent.until))});
  if (claim.waits) {
    failure.retry_after = std::max<Duration>(spent.until - now, std::chrono::milliseconds(1));
  } else {
    failure.message +=
        fmt::format("; run `perdure retry {}` then, or raise it and clear the task", claim.run_id);
  }
  return failure;
}

}  // namespace perdure
