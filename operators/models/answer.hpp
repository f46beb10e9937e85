#pragma once

// What the answers of all models have in common.

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/calls/model_call.hpp"
#include "operators/secrets/mask.hpp"

namespace perdure {

// Nine letters and digits, as the strictest provider demands. Equal numbers give equal ids.
std::string made_up_call_id(std::size_t turn, std::size_t position, std::size_t variant = 0);

// Masks the text and the calls.
void mask_answer(Answer& answer, const SecretMask& mask);

// Arguments may be text or a value. Absent or empty ones are "{}".
Result<void, Failure> add_requested_call(Answer& answer, std::string_view id, std::string_view name,
                                         const Json& arguments);

// Answers that were paid for, and that asking again may mend.
Failure unusable_answer(std::string why);
Failure answer_that_is_not_text();
// `setting` names what raises the limit.
Failure truncated_answer(std::string_view setting);
Failure answer_past_window();
Failure refused_answer(std::string_view words, const SecretMask& mask);
Failure filtered_answer();
Failure answer_with_unknown_ending(std::string_view reason, const SecretMask& mask);
// This one is transient.
Failure broken_off_answer(std::string_view reason);

}  // namespace perdure
