#pragma once

// An event of any kind, and what its trigger makes of it. Nothing here reads or writes the store.

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "engine/dag/triggers.hpp"
#include "operators/environment.hpp"
#include "operators/operators.hpp"
#include "scheduler/services/jobs/signals.hpp"

namespace perdure {

// A trigger, with the version of the DAG that it belongs to.
struct BoundTrigger {
  std::shared_ptr<const Dag> dag;
  const TriggerDef* def = nullptr;

  std::string name() const { return dag->id + "/" + def->name; }
};

struct TriggerEvent {
  BoundTrigger trigger;
  // Two events are one if they have the same identity, which the trigger's `id` replaces.
  std::string identity;
  // So they are if they have the same fingerprint. A webhook's covers all that is signed and nothing else, so
  // no header makes a captured delivery new. Empty for none.
  std::string fingerprint;
  bool is_kept_for_ever = true;  // Otherwise it cannot come again after kEventsKnownFor.
  std::string shown_id;          // For the list of deliveries, which a purge leaves alone: no content.
  std::string file;              // Its path, if it is one.
  std::string ended_run;         // Its id, if it is one's ending.
  std::optional<std::string> date;
};

struct FilteredOut {};

struct TriggerFiring {
  TriggerEvent event;
  // A run's params, a signal, nothing, or why the event cannot be used.
  std::variant<JsonObject, SignalRequest, FilteredOut, Error> action;
};

// `names` are what its expressions see. They are masked first, so that nothing is computed from a secret. The
// work grows with them, so it belongs beside the loop.
TriggerFiring evaluate_trigger(TriggerEvent event, JsonObject names, const Operators& operators,
                               const Environment::Variables& variables);

// Such as refunds-ticket-9f3a1c07d2e45b6a8c10. A run keeps its id even when it is purged, so an event makes
// one at most.
std::string run_id_of(const TriggerEvent& event);

}  // namespace perdure
