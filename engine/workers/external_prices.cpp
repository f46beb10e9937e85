#include "engine/workers/external_prices.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/limits.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {

// Several providers may offer one name, and then the price is that of the task's.
const ModelDef* ExternalPrices::priced_model(std::string_view name) const {
  const auto is_asked = [&](std::string_view known) { return abbreviate(known, Limits::kNameBytes) == name; };
  if (is_asked(own_.model_name)) return own_.model->price ? own_.model : nullptr;
  const auto url_of = [](const ModelDef& model) {
    return model.base_url ? spelling_of(*model.base_url) : "";
  };
  const TaskScope scope = TaskScope::of_inputs(run_, task_);
  const ModelDef* found = nullptr;
  for (const auto& [id, model] : task_.dag().models) {
    if (!model.price) continue;
    const Result<std::string> rendered = model.name.render(scope);
    if (!rendered || !is_asked(*rendered)) continue;
    if (url_of(model) == url_of(*own_.model)) return &model;
    if (found == nullptr) found = &model;
  }
  return found;
}

Usage ExternalPrices::priced_as(const Usage& usage, std::string_view name) const {
  const ModelDef* model = priced_model(name);
  return model != nullptr ? priced(usage, *model) : usage;
}

std::optional<Failure> ExternalPrices::uncountable(std::string_view name) const {
  if (!task_.def->limits.cost || priced_model(name) != nullptr) return std::nullopt;
  return permanent(
      {errors::kConfiguration,
       fmt::format("the task has a `cost` limit, but its process uses the model {}, which has no "
                   "price. Add a model with that `name` and a `price` under `models`, and clear the task",
                   to_json(Json(name)))});
}

}  // namespace perdure
