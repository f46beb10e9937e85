#pragma once

// The Chat Completions API as pure functions. They know no transport.
//
// An answer's echo is a map of up to three members, or null:
//   fields  the message's other members, such as reasoning and signatures
//   parts   the parts of its content that are not text
//   calls   the other members of each call, in order

#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"
#include "operators/http/message.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// The base URL and the headers, with the API key as a secret. It has no body.
HttpTarget chat_endpoint(const Transcript& transcript);
// The name of the variable that holds the API key, or "" if none is sent.
std::string chat_key_variable(const Transcript& transcript);
// Adds /chat/completions to the path.
std::string chat_url(std::string_view base_url);

// The request's body. It lives in Transcript::encoded, and is valid until a turn is added. Only new turns are
// encoded.
std::string_view encode_chat_request(const Transcript& transcript);
// Whether a turn that has been encoded used this id.
bool chat_call_id_is_taken(const Transcript& transcript, const std::string& id);

// The response to the request that was last encoded from the transcript.
ModelReply decode_chat_response(const Transcript& transcript, const HttpResponse& response,
                                const SecretMask& mask, Timestamp now);

}  // namespace perdure
