#include "operators/models/answer.hpp"

#include <fmt/core.h>

#include "engine/base/digest.hpp"

namespace perdure {

std::string made_up_call_id(std::size_t turn, std::size_t position, std::size_t variant) {
  return to_hex(sha256({fmt::format("{}.{}.{}", turn, position, variant)})).substr(0, 9);
}

void mask_answer(Answer& answer, const SecretMask& mask) {
  answer.text = mask.apply_to_json_text(std::move(answer.text));
  for (RequestedCall& call : answer.calls) {
    call.id = mask.apply(std::move(call.id));
    call.name = mask.apply(std::move(call.name));
    call.arguments = mask.apply_to_json_text(std::move(call.arguments));
  }
}

}  // namespace perdure
