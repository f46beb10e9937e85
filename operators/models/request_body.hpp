#pragma once

#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"

namespace perdure {

// The request's body. It lives in Transcript::encoded, and is valid until a turn is added. Only new turns are
// encoded.
std::string_view encode_model_request(const Transcript& transcript);
// About how much text that has yet to encode.
std::size_t unencoded_bytes(const Transcript& transcript);
// Whether a turn that has been encoded used this id.
bool call_id_is_taken(const Transcript& transcript, const std::string& id);

// For codecs: the model's name, its settings, and those defaults that the settings do not name. A setting of
// null removes its default.
JsonObject request_with_settings(const Transcript& transcript, const JsonObject& defaults = {});
// The schema for the API's own field, or null.
const Json* native_output_schema(const Transcript& transcript);

// Stands for an empty answer, where servers refuse an empty message.
inline constexpr const char* kEmptyAnswerText = "(no answer)";

}  // namespace perdure
