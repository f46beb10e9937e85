#include "engine/replay/earlier_sends.hpp"

#include <fmt/core.h>

#include <charconv>

#include "engine/replay/proof.hpp"

namespace perdure {
namespace {

// A record holds the status or the exit code only in its message.
int number_after(std::string_view words, std::string_view message) {
  int number = -1;
  if (const std::size_t at = message.find(words); at != std::string_view::npos)
    std::from_chars(message.begin() + at + words.size(), message.end(), number);
  return number;
}

bool failed_without_proof(const Step& step) {
  if (step.end.outcome != StepOutcome::kFailed || !step.end.failure) return false;
  const Failure& failure = *step.end.failure;
  const Delivery delivery = failure.type == errors::kHttpStatus
                                ? delivery_of_status(number_after(": status ", failure.message),
                                                     failure.retry_after > Duration::zero())
                                : delivery_of_exit_code(number_after("exited with code ", failure.message));
  return delivery != Delivery::kRefused;
}

}  // namespace

std::optional<std::string> doubt_about_earlier_send(const Task& task, const CallWork& work) {
  const StepLog& log = *task.steps;
  if (work.effect == ToolEffect::kRead) return std::nullopt;
  if (!task.definition->strict && work.effect == ToolEffect::kOnce && task.retries_used > 0) {
    const Step* last = log.current(StepPath::of_plain_task(), StepKind::kTool);
    if (last != nullptr && last->began.effect() == ToolEffect::kOnce && !last->end.own_failure &&
        failed_without_proof(*last))
      return fmt::format("it may have acted before it failed in step {}", last->number);
  }
  const auto* http = std::get_if<HttpDef>(&work.target);
  if (http == nullptr || !http->acts_by_default() || !log.ledger().entries().empty()) return std::nullopt;
  for (const Step& step : log.steps()) {
    if (step.began.kind() == StepKind::kTool &&
        (step.end.outcome == StepOutcome::kSucceeded || failed_without_proof(step)))
      return fmt::format("it was sent in step {}, when it counted as a read, and may have acted",
                         step.number);
  }
  return std::nullopt;
}

}  // namespace perdure
