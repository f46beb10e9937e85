#pragma once

#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"

namespace perdure {

bool is_served_at(const Transcript& transcript, std::string_view host);
// The base URL and the headers, with the API key as a secret. It has no body.
HttpTarget model_endpoint(const Transcript& transcript);
// The name of the variable that holds the API key, or "" if none is sent.
std::string model_key_variable(const Transcript& transcript);
// Adds what the path lacks of the API's own, and keeps a query.
std::string model_url(const Transcript& transcript, std::string_view base_url);

// Requests with one such name are counted together by their provider.
std::string provider_queue_of(const Transcript& transcript);

}  // namespace perdure
