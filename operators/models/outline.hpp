#pragma once

// For APIs whose answer is a list that must go back as it came. The provider state is that list's outline:
// each piece of text is replaced by its size in bytes, and each call has lost its id, name and arguments.

#include <optional>
#include <string_view>
#include <vector>

#include "operators/models/codec.hpp"

namespace perdure {

// The maps in a list that hold visible text, under "text", and those that are calls. Both are in order.
struct OutlineSlots {
  std::vector<Json*> texts;
  std::vector<Json*> calls;
};

struct OutlineFormat {
  std::string_view state_key;
  std::string_view id_key;
  std::string_view arguments_key;
  bool arguments_are_text = false;
  OutlineSlots (*slots)(JsonArray& list) = nullptr;
};

// The answer is masked.
Result<Answer, Failure> answer_with_outline(JsonArray list, const OutlineFormat& format,
                                            const SecretMask& mask);
// The list as it came, or nothing if the turn's provider state is not an outline of its text and calls.
std::optional<JsonArray> fill_outline(const SentTurn& turn, const OutlineFormat& format);
// Adds the call's id, name and arguments to the map.
void fill_call_slot(Json& slot, const RequestedCall& call, const OutlineFormat& format);

}  // namespace perdure
