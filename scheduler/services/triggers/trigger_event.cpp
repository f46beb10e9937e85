#include "scheduler/services/triggers/trigger_event.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/dag/params.hpp"
#include "engine/state/task_scope.hpp"
#include "operators/secrets/settings.hpp"
#include "scheduler/commands/masking.hpp"
#include "scheduler/runtime/trigger_actor.hpp"

namespace perdure {
namespace {

template <class T>
Result<T> in_trigger_key(std::string_view key, Result<T> value) {
  if (value) return value;
  return in_key(key, value.error());
}

Result<SignalRequest> render_trigger_signal(const TriggerEvent& event, const Scope& scope) {
  const TriggerSignal& signal = *event.trigger.def->signal;
  SignalRequest request{.sender = trigger_actor(event.trigger.name(), "")};
  PERDURE_ASSIGN(request.address.name, signal.name.render(scope));
  PERDURE_ASSIGN(request.address.key, render_key(signal.key, scope));
  PERDURE_ASSIGN(request.payload, signal.payload.render(ShownScope(scope)));
  return request;
}

Result<JsonObject> render_trigger_params(const BoundTrigger& trigger, const Scope& scope) {
  PERDURE_ASSIGN(Json params, trigger.def->params.render(ShownScope(scope)));
  if (!params.is_object())
    return Error{errors::kExpression, fmt::format("it must be a map, and is {}", json_kind(params))};
  PERDURE_TRY(resolve_params(*trigger.dag, params.get_object()));
  return std::move(params.get_object());
}

Result<void> decide_trigger_action(TriggerFiring& firing, JsonObject& names,
                                   const Environment::Variables& variables) {
  TriggerEvent& event = firing.event;
  const TriggerDef& def = *event.trigger.def;
  PERDURE_ASSIGN(names["env"], read_settings(event.trigger.dag->secret_names, variables));
  const NamesScope scope(names);
  PERDURE_ASSIGN(const bool is_wanted, def.when ? in_trigger_key("when", def.when->test(scope)) : true);
  // Its `id` may be missing, or be that of a later event which is wanted.
  if (!is_wanted) return {};
  if (def.id) {
    PERDURE_ASSIGN(const std::string id, in_trigger_key("id", render_key(*def.id, scope)));
    event.identity = "id " + id;
  }
  if (def.signal) {
    PERDURE_ASSIGN(firing.action, in_trigger_key("signal", render_trigger_signal(event, scope)));
  } else {
    PERDURE_ASSIGN(firing.action, in_trigger_key("params", render_trigger_params(event.trigger, scope)));
  }
  return {};
}

}  // namespace

TriggerFiring evaluate_trigger(TriggerEvent event, JsonObject names, const Operators& operators,
                               const Environment::Variables& variables) {
  const Dag& dag = *event.trigger.dag;
  for (auto& name : names) mask_value(operators, dag, name.value());
  event.shown_id = operators.mask(dag, std::move(event.shown_id));
  TriggerFiring firing{std::move(event), FilteredOut()};
  if (const Result<void> decided = decide_trigger_action(firing, names, variables); !decided)
    firing.action = decided.error();
  return firing;
}

std::string run_id_of(const TriggerEvent& event) {
  constexpr std::size_t kDigits = 20;
  const BoundTrigger& trigger = event.trigger;
  return fmt::format("{}-{}-{}", trigger.dag->id.substr(0, Limits::kNameBytes / 2), trigger.def->name,
                     to_hex(sha256({trigger.name(), " ", event.identity})).substr(0, kDigits));
}

}  // namespace perdure
