#include "engine/replay/supersede.hpp"

#include <algorithm>
#include <set>

namespace perdure {
namespace {

// Nothing follows from these but their own approval. A verdict changes nothing that the model sees, a model's
// fingerprint covers its list of tools and its attachments, and external steps go by their own requests,
// whatever their process's command is.
bool stands_alone(const StepBegan& step) {
  const bool is_plain_task = step.kind() != StepKind::kModel && step.path == StepPath::of_plain_task();
  return is_plain_task || step.stage() || step.kind() == StepKind::kDiscovery ||
         step.kind() == StepKind::kAttachment;
}

// No answer's fingerprint covers what was left out, so only that turn's further compactions follow from one.
bool is_of_compaction(const StepBegan& step) {
  const auto* model = step.as<ModelStep>();
  return step.kind() == StepKind::kCompaction || (model != nullptr && model->summarizes);
}

}  // namespace

void supersede(Decision& decision, Task& task, std::vector<StepNumber> steps, SupersedeCause cause,
               std::vector<std::string> parts) {
  if (steps.empty()) return;
  decision.record(task, StepsSuperseded{std::move(steps), cause, std::move(parts), task.attempts});
  for (const std::uint32_t number : task.open_interrupts()) {
    const InterruptRaised& request = decision.run.interrupts[number - 1].request;
    if (request.kind != InterruptKind::kOutcomeUnknown && task.steps->step(request.step).superseded) {
      decision.record(task, InterruptClosed{number, Resolution::kWithdrawn});
    }
  }
  for (const std::uint32_t number : task.open_event_waits()) {
    const WaitBegan& wait = decision.run.event_wait(number).began;
    if (!wait.is_in_doubt && task.steps->step(wait.step).superseded)
      decision.record(task, WaitEnded{number, WaitEnd::kWithdrawn});
  }
}

std::vector<StepNumber> with_dependents(const StepLog& log, const Step& cause) {
  const StepPath& path = cause.began.path;
  std::vector<StepNumber> numbers{cause.number};
  // A request about a plain task's call takes nothing with it.
  if (cause.began.kind() == StepKind::kApproval && path == StepPath::of_plain_task()) return numbers;
  const bool is_alone = stands_alone(cause.began);
  const auto& current = log.current_steps();
  for (auto at = current.lower_bound({path, false}); at != current.end(); ++at) {
    const StepPath& other = at->first.first;
    if (is_alone && other != path) break;
    if (is_of_compaction(cause.began) && !other.is_within(path.caller())) break;
    if (at->second != cause.number && other.follows_from(path)) numbers.push_back(at->second);
  }
  std::sort(numbers.begin() + 1, numbers.end());
  return numbers;
}

std::vector<std::string> differing_parts(const Step& step, const StepBegan& asked) {
  const StepBegan& recorded = step.began;
  // A finished call is history, wherever the model's name for the tool leads by now.
  const bool is_same_tool =
      recorded.name == asked.name && (step.replays() || recorded.server() == asked.server());
  if (recorded.kind() != asked.kind() || (asked.kind() != StepKind::kModel && !is_same_tool)) return {"tool"};
  std::vector<std::string> parts;
  for (const FingerprintPart& part : asked.fingerprint) {
    if (std::ranges::find(recorded.fingerprint, part) == recorded.fingerprint.end())
      parts.push_back(part.name);
  }
  for (const FingerprintPart& part : recorded.fingerprint) {
    if (std::ranges::count(asked.fingerprint, part.name, &FingerprintPart::name) == 0)
      parts.push_back(part.name);
  }
  return parts;
}

}  // namespace perdure
