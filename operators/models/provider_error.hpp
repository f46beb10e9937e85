#pragma once

#include "engine/base/json.hpp"
#include "engine/calls/failure.hpp"
#include "operators/http/message.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// The error that a decoded body reports, in any of the shapes that providers use, or null.
const Json* find_provider_error(const Json& body);

// Classifies a response that failed, by its status or by the error that it holds, which may be null.
Failure classify_provider_error(const HttpResponse& response, const Json* error, const SecretMask& mask,
                                Timestamp now);

// The start of what a provider wrote, masked, for a message.
std::string quote_provider(std::string_view text, const SecretMask& mask);

}  // namespace perdure
