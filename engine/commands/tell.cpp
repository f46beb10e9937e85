#include "engine/commands/tell.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"

namespace perdure {

Result<void> check_can_be_told(const Run& run, const Task& task, std::string_view text) {
  if (trim(text).empty() || text.size() > Limits::kMessageBytes)
    return Error{errors::kUsage,
                 fmt::format("a message must have 1 to {} bytes of text", Limits::kMessageBytes)};
  const auto refusal = [&](std::string_view why) {
    return Error{errors::kConflict, fmt::format("task {} {}", task.id, why)};
  };
  if (task.def == nullptr || !std::holds_alternative<AgentWork>(task.def->work))
    return refusal("has no `agent`, so there is nobody to tell");
  if (task.is_group())
    return refusal(
        fmt::format("has an agent for each item; name one, as in {}", shell_word(task.id + "[KEY]")));
  if (run.origin.fork) return refusal("is part of a fork, which hears only what its source did");
  // One that has failed may go on, once a person has answered or retried it.
  if (task.state() == TaskState::kSuccess || task.state() == TaskState::kSkipped)
    return refusal(fmt::format("has ended as {}, so its agent has no next turn", name_of(task.state())));
  if (task.told.size() >= Limits::kMessagesPerTask)
    return refusal(fmt::format("has had {} messages, the most for one task", task.told.size()));
  return {};
}

}  // namespace perdure
