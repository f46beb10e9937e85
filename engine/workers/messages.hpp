#pragma once

// A person's message can come at any time, and a replay must give it to the model at the same turn as before,
// or the answers from there on would be paid for again. So each request's step lists the messages that it was
// the first to have. A turn whose answer is recorded takes those, and any other takes all that are left.

#include "engine/workers/conversation.hpp"

namespace perdure {

// All of these do nothing for an inner agent.

// Before a turn's request. Returns whether more have come since its recorded answer.
bool hear_recorded_messages(const Task& task, Conversation& conversation);
void hear_all_messages(const Task& task, Conversation& conversation);
// Whether an answer that would end the conversation is followed by a message, and so by another turn.
bool has_message_after_answer(const Task& task, const Conversation& conversation);

}  // namespace perdure
