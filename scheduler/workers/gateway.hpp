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
// Sends what the client of a stream still lacks of the response: its other events, or its error as an event.
void finish_stream(EventStream& stream, std::size_t events_sent, const ApiResponse& response);
ApiResponse gateway_refusal(const Error& error);

}  // namespace perdure
