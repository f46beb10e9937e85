#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/dag/output_cap.hpp"
#include "engine/dag/template_reader.hpp"

namespace perdure {
namespace {

bool caps_its_output(const ModelDef& model) {
  const auto is_cap = [&](std::string_view name) { return is_output_cap(model.api, name); };
  if (const auto* settings = std::get_if<ValueTemplate::Map>(&model.settings.content))
    return std::ranges::any_of(*settings, [&](const auto& setting) { return is_cap(setting.first); });
  const auto* fixed = std::get_if<Json>(&model.settings.content);
  return fixed == nullptr || !fixed->is_object() ||
         std::ranges::any_of(fixed->get_object(), [&](const auto& setting) { return is_cap(setting.key()); });
}

}  // namespace

std::optional<Money> read_amount(const DocField& field) {
  constexpr double kLowestCost = 1e-6;
  constexpr double kHighestCost = 1e9;
  const std::optional<double> amount = field.number(kLowestCost, kHighestCost);
  return amount ? std::optional<Money>(std::llround(*amount * kMoneyPerUnit)) : std::nullopt;
}

void read_budget(DagDraft& draft, const DocField& entry, bool is_shared) {
  BudgetDef budget{.is_shared = is_shared};
  DocSection section(entry);
  if (const auto cost = section.require("cost")) budget.cost = read_amount(*cost).value_or(0);
  if (const auto per = section.require("per")) budget.per = per->choice<BudgetPeriod>().value_or(budget.per);
  if (const auto by = section.take_unless_null("by")) {
    TemplateReads reads;
    budget.by = TemplateReader(draft, reads).text(*by, SecretUse::kRefused);
    if (reads.item || !reads.tasks.empty())
      by->error("is the same for all tasks of a run, so it can read only params, run and env");
  }
  if (const auto on_spent = section.take("on_spent"))
    budget.waits = on_spent->one_of(names("fail", "wait")) == 1;
  section.finish();
  draft.dag.budgets.emplace(entry.name(), std::move(budget));
  if (draft.dag.budgets.size() == Limits::kBudgets + 1)
    entry.error_at_key(fmt::format("takes the DAG past {} budgets", Limits::kBudgets));
}

std::string lack_for_budgets(const ModelDef& model, bool makes_requests) {
  if (model.api >= ModelApi::kScripted) return "";
  if (!model.price)
    return R"(has no "price"; add one, like price: {input: 3, output: 15} for a million tokens)";
  if (!makes_requests || model.api == ModelApi::kAnthropic || caps_its_output(model)) return "";
  return fmt::format(
      "has no cap on its output, so a request could cost anything; add one, like settings: {{{}: 4096}}",
      model.api == ModelApi::kOpenAiResponses ? "max_output_tokens" : "max_completion_tokens");
}

}  // namespace perdure
