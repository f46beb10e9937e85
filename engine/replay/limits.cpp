#include "engine/replay/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.hpp"

namespace perdure {
namespace {

Failure limit_failure(const Run& run, const Task& task, std::string_view key, const std::string& what) {
  const std::string renew =
      fmt::format("`perdure retry {} {}` to allow as much again", run.id, shell_word(task.id));
  return permanent(
      {errors::kLimitExceeded,
       run.origin.driver == Driver::kDag
           ? fmt::format("the task {}. Raise `limits: {{{}: ...}}` and clear it, or run {}", what, key, renew)
           : fmt::format("the run {}. Run {}", what, renew)});
}

}  // namespace

std::optional<Failure> limit_reached(const Run& run, const Task& task, const StepBegan& step,
                                     const Usage& unrecorded) {
  const TaskLimits& limits = task.def->limits;
  Usage used = task.steps->usage().since(task.usage_at_renewal);
  used += unrecorded;
  if (limits.tool_calls && used.tool_calls >= *limits.tool_calls && task.steps->is_new_tool_call(step)) {
    return limit_failure(
        run, task, "tool_calls",
        fmt::format("made its {}, so {} did not run", count_of(*limits.tool_calls, "tool call"),
                    call_label(step.name, step.agent)));
  }
  if (step.kind() != StepKind::kModel) return std::nullopt;
  const auto under_way = std::ranges::count_if(
      task.attempt->calls, [](const auto& call) { return call.second == StepKind::kModel; });
  if (used.model_calls + static_cast<std::uint64_t>(under_way) >= limits.turns) {
    return limit_failure(run, task, "turns",
                         fmt::format("used its {} without a final answer", count_of(limits.turns, "turn")));
  }
  if (limits.tokens && used.tokens() >= *limits.tokens) {
    return limit_failure(
        run, task, "tokens",
        fmt::format("used {} of its {} tokens without a final answer", used.tokens(), *limits.tokens));
  }
  if (limits.cost && used.cost >= *limits.cost) {
    return limit_failure(run, task, "cost",
                         fmt::format("spent {} of its {} without a final answer", amount_of(used.cost),
                                     amount_of(*limits.cost)));
  }
  return std::nullopt;
}

Usage priced(Usage usage, const ModelDef& model) {
  if (!model.price) return usage;
  constexpr double kTokensPriced = 1e6;
  constexpr double kDearest = 1e18;
  const Price& price = *model.price;
  const auto at = [](std::uint64_t tokens, double rate) { return static_cast<double>(tokens) * rate; };
  const std::uint64_t cached = std::min(usage.cached_tokens, usage.input_tokens);
  const std::uint64_t written = std::min(usage.cache_write_tokens, usage.input_tokens - cached);
  const double cost = at(usage.input_tokens - cached - written, price.input) +
                      at(cached, price.cached_input) + at(written, price.cache_write) +
                      at(usage.output_tokens, price.output);
  usage.cost = static_cast<Money>(std::llround(std::min(cost * (kMoneyPerUnit / kTokensPriced), kDearest)));
  return usage;
}

double amount_of(Money money) { return static_cast<double>(money) / kMoneyPerUnit; }

}  // namespace perdure
