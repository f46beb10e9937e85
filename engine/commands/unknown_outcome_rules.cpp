// A wait for a person to say whether a call ran.

#include <fmt/core.h>

#include "engine/commands/interrupt_rules.hpp"
#include "engine/commands/mark.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/waits.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {
namespace {

Result<void> check_says_whether_it_ran(const std::string& id, Resolution resolution) {
  if (resolution == Resolution::kRan || resolution == Resolution::kNotRan) return {};
  return Error{errors::kConflict,
               fmt::format("interrupt {0} asks whether a call ran; answer with `perdure resolve {0} --ran` "
                           "or `--not-ran`",
                           id)};
}

Result<StepFinished> settlement(const Run& run, const Task& task, const InterruptRaised& request,
                                InterruptAnswer& answer) {
  if (task.attempt) {
    return Error{
        errors::kConflict,
        fmt::format("task {} is still waiting for its other calls to end; try again when it has stopped",
                    task.id)};
  }
  if (answer.closing.resolution == Resolution::kNotRan) {
    if (answer.output)
      return Error{errors::kUsage, "--output is what the call returned, so it goes with --ran"};
    return StepFinished{.step = request.step, .outcome = StepOutcome::kNotSent};
  }
  const bool is_task = request.agent.empty();
  const std::optional<Failure>& failure = task.steps->step(request.step).end.failure;
  if (is_task && !run.undo &&
      (task.open_interrupts().size() > 1 || (failure && failure->cause == FailureClass::kDeferral))) {
    return Error{
        errors::kConflict,
        fmt::format("task {} stopped at one of its steps, so it did not run to its end. --not-ran starts it "
                    "again and replays its steps; `perdure mark` ends it by hand",
                    task.id)};
  }
  if (const std::string reader = is_task && !answer.output && !run.undo ? reader_of_output(task) : "";
      !reader.empty()) {
    return Error{
        errors::kUsage,
        fmt::format("{} reads task {}, whose output was lost; give the output that it would have had", reader,
                    task.id)};
  }
  const bool wants_json = is_task && is_read_as_json(task.def->output);
  std::string output = lost_result()->content.text();
  if (is_task) output = wants_json ? "null" : "";
  if (answer.output) output = *answer.output;
  if (const auto parsed = parse_json(output); wants_json && !parsed) {
    return Error{errors::kUsage, fmt::format("task {} says `output: {}`, but --output is not JSON: {}",
                                             task.id, name_of(task.def->output), parsed.error().message)};
  }
  return StepFinished{
      .step = request.step, .outcome = StepOutcome::kSucceeded, .result = answer_result(std::move(output))};
}

void on_outcome_settled(Decision& decision, Task& task, const Interrupt& interrupt) {
  if (const EventWait* callback = event_wait_of(decision.run, task, interrupt.request.step))
    decision.record(task, WaitEnded{callback->number, WaitEnd::kWithdrawn});
  go_on_after_answer(decision, task);
}

// Time cannot tell whether a call ran, so the task fails and the question stays open.
void on_unknown_outcome_expired(Decision& decision, Task& task, const Interrupt& /*interrupt*/) {
  if (task.state() == TaskState::kWaiting) record_failure(decision, task, std::nullopt);
}

}  // namespace

const InterruptRules kUnknownOutcomeRules{check_says_whether_it_ran, settlement, on_outcome_settled,
                                          on_unknown_outcome_expired};

}  // namespace perdure
