#pragma once

#include "engine/workers/external_messages.hpp"
#include "scheduler/api/exchange.hpp"

namespace perdure {

// The body of POST /api/v1/steps/wait. A secret in a key or in params cannot be stored, and makes it an
// ExternalAbort.
Result<ExternalRequest> read_wait_request(Inputs& inputs);

}  // namespace perdure
