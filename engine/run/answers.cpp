#include "engine/run/answers.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/run/reopen.hpp"
#include "engine/run/stopping.hpp"

namespace perdure {

Error no_such_interrupt(std::string_view id) {
  return {errors::kNotFound, fmt::format("there is no interrupt \"{}\"; `perdure inbox` lists the open ones",
                                         abbreviate(id, Limits::kNameBytes))};
}

Result<Task*> task_to_answer(Run& run, std::uint32_t interrupt, InterruptKind kind) {
  const std::string id = interrupt_id(run.id, interrupt);
  if (interrupt < 1 || interrupt > run.interrupts.size()) return no_such_interrupt(id);
  const Interrupt& asked = run.interrupts[interrupt - 1];
  Task& task = run.task(asked.task);
  if (asked.closing) {
    return Error{errors::kConflict, fmt::format("interrupt {} was already closed as {} by {} at {}", id,
                                                name_of(asked.closing->resolution),
                                                asked.closed_by.empty() ? "the engine" : asked.closed_by,
                                                format_timestamp(asked.closed_at))};
  }
  if (asked.request.kind != kind) {
    return Error{
        errors::kConflict,
        fmt::format("interrupt {} asks for an approval, and its call has not run, so there is no outcome to "
                    "settle; `perdure status {}` says how to go on",
                    id, run.id)};
  }
  return &task;
}

Result<void> resolve(Decision& decision, Task& task, const ResolveRequest& request) {
  if (request.output && !request.ran) {
    return Error{errors::kUsage, "--output is what the call returned, so it goes with --ran"};
  }
  const Step& step = task.steps->step(decision.run.interrupts[request.interrupt - 1].request.step);
  StepFinished end{.step = step.number, .outcome = StepOutcome::kNotSent};
  if (request.ran) {
    const bool is_task = step.asked_by == kNoStep;
    const bool wants_json = is_task && task.def->output == OutputFormat::kJson;
    std::string output =
        R"({"status":"done","note":"A person confirmed that this call ran. Its result was lost."})";
    if (is_task) output = wants_json ? "null" : "";
    if (request.output) output = *request.output;
    if (const auto parsed = parse_json(output); wants_json && !parsed) {
      return Error{errors::kUsage, fmt::format("task {} says `output: json`, but --output is not JSON: {}",
                                               task.id, parsed.error().message)};
    }
    end.outcome = StepOutcome::kSucceeded;
    end.result = std::make_shared<const ToolResult>(ToolResult{std::move(output)});
  }
  decision.record(task, std::move(end));
  decision.record(task,
                  InterruptClosed{request.interrupt, request.ran ? Resolution::kRan : Resolution::kNotRan,
                                  request.note, request.by});
  if (task.state() != TaskState::kFailed || decision.run.stop) return {};
  if (has_open_interrupt(decision.run, task, InterruptKind::kOutcomeUnknown)) {
    record_failure(decision, task, std::nullopt);  // Its message names only the calls that are still open.
  } else {
    decision.record(task, TaskReopened{ReopenCause::kAnswered});
    recompute_below(decision, {&task});
  }
  return {};
}

}  // namespace perdure
