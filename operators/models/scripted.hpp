#pragma once

#include "engine/calls/model_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// The answer that the transcript's script lists for its next turn.
ModelReply answer_from_script(const Transcript& transcript, const SecretMask& mask);

}  // namespace perdure
