#pragma once

// What the answers of all models have in common.

#include <cstddef>
#include <string>

#include "engine/calls/model_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// Nine letters and digits, as the strictest provider demands. Equal numbers give equal ids.
std::string made_up_call_id(std::size_t turn, std::size_t position, std::size_t variant = 0);

// Masks the text and the calls.
void mask_answer(Answer& answer, const SecretMask& mask);

}  // namespace perdure
