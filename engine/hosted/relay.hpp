#pragma once

// The gateway's part in the engine: which requests of a client may be passed on, and what makes two equal.

#include <memory>

#include "engine/hosted/messages.hpp"

namespace perdure {

struct PlannedRelay {
  HostedStep step;
  std::shared_ptr<const Transcript> transcript;
};

// `model` is that of the task, rendered.
Result<PlannedRelay> plan_relay(const Transcript& model, HostedRelay relay);

}  // namespace perdure
