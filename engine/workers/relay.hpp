#pragma once

// The gateway's part in the engine: which requests of a client may be passed on, and what makes two equal.

#include <memory>

#include "engine/workers/external_messages.hpp"
#include "engine/workers/external_prices.hpp"

namespace perdure {

struct PlannedRelay {
  ExternalStep step;
  std::shared_ptr<const Transcript> transcript;
};

// `model` is that of the task, rendered.
Result<PlannedRelay> plan_relay(const Transcript& model, const ExternalPrices& prices, ExternalRelay relay);

}  // namespace perdure
