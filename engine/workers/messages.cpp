#include "engine/workers/messages.hpp"

#include "engine/replay/recording.hpp"

namespace perdure {
namespace {

const std::vector<ToldMessage>* recorded_messages(const Task& task, const StepPath& turn) {
  const Step* step = task.steps->current(turn, StepKind::kModel);
  if (step == nullptr || !step->replays())
    step = task.attempt->recording ? task.attempt->recording->answer_at(turn) : nullptr;
  const ModelStep* request = step != nullptr ? step->began.as<ModelStep>() : nullptr;
  return request != nullptr ? &request->told : nullptr;
}

}  // namespace

bool hear_recorded_messages(const Task& task, Conversation& conversation) {
  if (!conversation.is_outermost() || (task.told.empty() && !task.attempt->recording)) return false;
  const std::vector<ToldMessage>* recorded = recorded_messages(task, conversation.path);
  for (const ToldMessage& message : recorded != nullptr ? *recorded : task.told) conversation.hear(message);
  return conversation.last_heard < task.told.size();
}

void hear_all_messages(const Task& task, Conversation& conversation) {
  if (!conversation.is_outermost()) return;
  for (const ToldMessage& message : task.told) conversation.hear(message);
}

bool has_message_after_answer(const Task& task, const Conversation& conversation) {
  if (!conversation.is_outermost()) return false;
  const std::vector<ToldMessage>* recorded = recorded_messages(task, conversation.path.next());
  if (recorded != nullptr && !recorded->empty()) return true;
  // While a person judges this answer, it stays the last.
  return conversation.last_heard < task.told.size() && !task.waits_for(WaitKind::kGuardrail);
}

}  // namespace perdure
