#pragma once

// What a webhook's request means, once its signature has been checked.

#include <optional>
#include <string>

#include "engine/dag/triggers.hpp"
#include "scheduler/http/message.hpp"

namespace perdure {

// JSON, or a form's fields as text, with a list for a name that repeats. GitHub and Slack send JSON as a
// form's only field, `payload`, which is unwrapped. Errors are errors::kUsage.
Result<Json> parse_webhook_body(SignatureScheme scheme, const ApiRequest& request);

// What the sender calls the delivery, and keeps when it sends that again. Empty if it has no such id.
std::string senders_delivery_id(SignatureScheme scheme, const ApiRequest& request, const Json& body);

// The answer, if the sender only checks that the URL works.
std::optional<std::string> handshake_answer(SignatureScheme scheme, const Json& body);

}  // namespace perdure
