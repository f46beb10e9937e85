#pragma once

// The step protocol as JSON, under /api/v1/steps. docs/openapi.json describes it.

#include <string_view>

#include "engine/workers/external_messages.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

Result<void> check_step_route(const ApiRequest& request);
// The step that the request ties to its connection, or kNoStep.
StepNumber step_to_hold(const ApiRequest& request);
// `masked` is the request's body without secrets.
Result<ExternalRequest> read_step_request(const ApiRequest& request, std::string_view masked);
ApiResponse step_response(const ExternalReply& reply);

}  // namespace perdure
