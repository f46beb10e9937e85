#pragma once

// A model that must call a tool in every turn can never give a final answer, and acts until a limit stops it.
// So a `tool_choice` that forces a call holds for a conversation's first turn only. Fingerprints are made of
// the settings as they are written.

#include "engine/calls/model_call.hpp"

namespace perdure {

// The choice for the later turns, in the same API's form. One that forces nothing stays as it is.
Json unforced_tool_choice(Json choice);

// The settings to send for the transcript's next answer.
JsonObject settings_for_next_turn(const Transcript& transcript);

}  // namespace perdure
