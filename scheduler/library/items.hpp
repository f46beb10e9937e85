#pragma once

// Between the library's item lists and the engine's turns.

#include <span>
#include <string>
#include <vector>

#include "engine/content/message.hpp"
#include "perdure/item.hpp"

namespace perdure {

using Items = std::vector<v1::Item>;

JsonArray json_of_items(std::span<const v1::Item> items);
Items items_of_json(const JsonArray& list);

struct GivenConversation {
  MessageContent prompt;
  std::vector<Turn> turns;
};

// Refuses a list that a model could not be asked to go on with. Approvals are passed over.
Result<GivenConversation> conversation_of(const Items& items);

void append_answer(Items& items, const Answer& answer);
void append_result(Items& items, const RequestedCall& call, const ToolResult& result);
void append_turn(Items& items, const Turn& turn);

}  // namespace perdure
