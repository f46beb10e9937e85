#pragma once

// The gateway as the providers' own clients see it, under /v1.

#include <string_view>

#include "engine/workers/external_messages.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

bool is_for_gateway(const ApiRequest& request);
Result<void> check_gateway_route(const ApiRequest& request);
// `masked` is the request's body without secrets.
Result<ExternalRequest> read_gateway_request(const ApiRequest& request, std::string_view masked);

ApiResponse gateway_response(const ExternalReply& reply);
ApiResponse gateway_refusal(const Error& error);

}  // namespace perdure
