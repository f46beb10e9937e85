#include "engine/commands/answers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/mark.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/external_call.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {
namespace {

Error already_closed(const std::string& id, const Interrupt& interrupt) {
  const InterruptClosed& closing = *interrupt.closing;
  return {
      errors::kConflict,
      fmt::format("interrupt {} was already closed as {} by {} at {}", id, name_of(closing.resolution),
                  call_label(interrupt.closed_by.empty() ? "the engine" : interrupt.closed_by, closing.by),
                  format_timestamp(interrupt.closed_at))};
}

Result<void> check_approver(const Decision& decision, const Task& task, const std::vector<std::string>& own) {
  const std::vector<std::string>& approvers = task.def->interrupts.approvers;
  if (approvers.empty() || std::ranges::find_first_of(approvers, own) != approvers.end()) return {};
  std::string message = fmt::format("{} is not among the `approvers` of task {}: {}", decision.actor, task.id,
                                    fmt::join(approvers, ", "));
  const auto is_namesake = [&](const std::string& listed) {
    return listed == decision.actor || listed.ends_with(":" + decision.actor);
  };
  if (!own.empty() && std::ranges::any_of(approvers, is_namesake)) {
    message += fmt::format(". A token and a Unix user of one name are different approvers, and you are {}",
                           own.front());
  }
  return Error{errors::kForbidden, std::move(message)};
}

Result<void> check_answer(const Decision& decision, const Task& task, const Interrupt& interrupt,
                          const InterruptAnswer& answer) {
  const Resolution resolution = answer.closing.resolution;
  const std::string id = interrupt_id(decision.run.id, interrupt.number);
  if (interrupt.closing) return already_closed(id, interrupt);
  const bool is_approval = is_gate(interrupt.request.kind);
  if (is_approval != (resolution == Resolution::kApproved || resolution == Resolution::kRejected)) {
    return Error{
        errors::kConflict,
        is_approval
            ? fmt::format("interrupt {0} asks for an approval, not whether a call ran; answer with "
                          "`perdure approve {0}` or `perdure reject {0}`",
                          id)
            : fmt::format("interrupt {0} asks whether a call ran; answer with `perdure resolve {0} --ran` "
                          "or `--not-ran`",
                          id)};
  }
  PERDURE_TRY(check_approver(decision, task, answer.approver_names));
  if (is_approval || !task.attempt) return {};
  return Error{
      errors::kConflict,
      fmt::format("task {} is still waiting for its other calls to end; try again when it has stopped",
                  task.id)};
}

std::shared_ptr<const ToolResult> result_of(std::string content, bool is_error = false) {
  return std::make_shared<const ToolResult>(ToolResult{std::move(content), is_error});
}

StepFinished rejection(StepNumber step, std::string_view note) {
  return {.step = step,
          .outcome = StepOutcome::kErrored,
          .result = result_of(to_json(JsonObject{{"error", "rejected"}, {"note", note}}), true)};
}

Result<StepFinished> approval(const Run& run, const Task& task, const InterruptRaised& request,
                              InterruptClosed& closing) {
  StepFinished end{.step = request.step, .outcome = StepOutcome::kSucceeded};
  if (closing.arguments && canonical_json(*closing.arguments) == canonical_json(request.arguments))
    closing.arguments.reset();
  // A request can be about arguments that were edited in an earlier one.
  const bool is_of_edit = !request.stage && task.steps->step(request.step).began.as<ApprovalStep>()->shown;
  if (!closing.arguments && !is_of_edit) return end;
  if (request.stage) {
    return Error{errors::kUsage,
                 fmt::format("{} asks about a text, which cannot be edited; approve or reject it as it is",
                             request_label(request))};
  }
  if (request.agent.empty()) {
    return Error{errors::kUsage,
                 fmt::format("task {} has no arguments to edit; edit the file and clear it", task.id)};
  }
  end.result = result_of(to_json(closing.arguments.value_or(request.arguments)));
  const Step& asked = task.steps->step(request.step);
  if (asked.began.external) {
    PERDURE_TRY(check_external_edit(asked, closing.arguments.value_or(request.arguments)));
    end.destination = asked.began.as<ApprovalStep>()->destination;
    return end;
  }
  RequestedCall call = task.steps->step(asked.asked_by).end.answer->calls.at(asked.began.path.position() - 1);
  call.arguments = end.result->content;
  const Toolbox tools(task, task.dag().agents.at(request.agent));
  const PlannedCall plan = plan_call(run, task, tools, call, {});
  if (plan.request.destination) {
    end.destination = plan.request.destination();
    return end;
  }
  return Error{errors::kUsage,
               fmt::format("the edited arguments do not fit {}: {}. They replace all of {}", request.tool,
                           plan.fault, abbreviate(to_json(request.arguments), 500))};
}

Result<StepFinished> settlement(const Task& task, const InterruptRaised& request,
                                const InterruptAnswer& answer) {
  if (answer.closing.resolution == Resolution::kNotRan) {
    if (answer.output)
      return Error{errors::kUsage, "--output is what the call returned, so it goes with --ran"};
    return StepFinished{.step = request.step, .outcome = StepOutcome::kNotSent};
  }
  const bool is_task = request.agent.empty();
  const std::optional<Failure>& failure = task.steps->step(request.step).end.failure;
  if (is_task &&
      (task.open_interrupts.size() > 1 || (failure && failure->cause == FailureClass::kDeferral))) {
    return Error{
        errors::kConflict,
        fmt::format("task {} stopped at one of its steps, so it did not run to its end. --not-ran starts it "
                    "again and replays its steps; `perdure mark` ends it by hand",
                    task.id)};
  }
  if (const TaskDef* reader = is_task && !answer.output ? reader_of_output(task) : nullptr) {
    return Error{
        errors::kUsage,
        fmt::format("task {} reads task {}, whose output was lost; give the output that it would have had",
                    reader->id, task.id)};
  }
  const bool wants_json = is_task && task.def->output == OutputFormat::kJson;
  std::string output =
      R"({"status":"done","note":"A person confirmed that this call ran. Its result was lost."})";
  if (is_task) output = wants_json ? "null" : "";
  if (answer.output) output = *answer.output;
  if (const auto parsed = parse_json(output); wants_json && !parsed) {
    return Error{errors::kUsage, fmt::format("task {} says `output: json`, but --output is not JSON: {}",
                                             task.id, parsed.error().message)};
  }
  return StepFinished{
      .step = request.step, .outcome = StepOutcome::kSucceeded, .result = result_of(std::move(output))};
}

// A task that is queued, or waits for a retry, finds the answer when it replays.
void go_on_after_answer(Decision& decision, Task& task) {
  const bool has_failed = task.state() == TaskState::kFailed && !task.marked;
  if (decision.run.stop) return;
  if (task.attempt) {
    wake_task(decision, task);
  } else if (has_open_interrupt(decision.run, task, InterruptKind::kOutcomeUnknown)) {
    if (has_failed)
      record_failure(decision, task, std::nullopt);  // Its message names only what is still open.
  } else if (task.state() == TaskState::kWaiting && task.suspension) {
    decision.record(task, TaskQueued{});
  } else if (task.state() == TaskState::kWaiting || has_failed) {
    decision.record(task, TaskReopened{ReopenCause::kAnswered});
    // One that has begun goes on. To judge its `when` again could skip it, with its questions unanswered.
    if (task.inputs_at) decision.record(task, TaskQueued{});
    recompute_below(decision, {&task});
  }
}

void fail_task(Decision& decision, Task& task, const Failure& failure) {
  if (task.attempt) {
    fail_attempt(decision, task, failure);
    conclude_if_idle(decision, task);
  } else {
    record_failure(decision, task, failure);
  }
}

void act_on_closing(Decision& decision, Task& task, const Interrupt& interrupt) {
  if (!interrupt.request.stage || interrupt.closing->resolution != Resolution::kRejected) {
    go_on_after_answer(decision, task);
    return;
  }
  close_gates(decision, task);
  if (task.marked) return;
  const bool had_ended = has_ended(task.state());
  if (had_ended) decision.record(task, TaskReopened{ReopenCause::kAnswered});
  fail_task(decision, task, guardrail_rejected(decision.run, task, interrupt.request.step));
  if (had_ended) recompute_below(decision, {&task});
}

}  // namespace

Error no_such_interrupt(std::string_view id) {
  return {errors::kNotFound, fmt::format("there is no interrupt \"{}\"; `perdure inbox` lists the open ones",
                                         abbreviate(id, Limits::kNameBytes))};
}

Result<Task*> task_to_answer(Run& run, std::uint32_t interrupt) {
  if (interrupt < 1 || interrupt > run.interrupts.size())
    return no_such_interrupt(interrupt_id(run.id, interrupt));
  return &run.task(run.interrupts[interrupt - 1].task);
}

Result<void> answer_interrupt(Decision& decision, Task& task, InterruptAnswer answer) {
  InterruptClosed& closing = answer.closing;
  const Interrupt& interrupt = decision.run.interrupts[closing.interrupt - 1];
  const InterruptRaised& request = interrupt.request;
  PERDURE_TRY(check_answer(decision, task, interrupt, answer));
  Result<StepFinished> end = rejection(request.step, closing.note);
  if (closing.resolution == Resolution::kApproved) end = approval(decision.run, task, request, closing);
  if (request.kind == InterruptKind::kOutcomeUnknown) end = settlement(task, request, answer);
  if (!end) return end.error();
  decision.record(task, *std::move(end));
  decision.record(task, std::move(closing));
  act_on_closing(decision, task, interrupt);
  return {};
}

const Interrupt* overdue_interrupt(const Run& run, Timestamp now) {
  if (run.expiries.empty() || run.expiries.begin()->first > now) return nullptr;
  return &run.interrupts[run.expiries.begin()->second - 1];
}

void expire_interrupt(Decision& decision, const Interrupt& interrupt) {
  Task& task = decision.run.task(interrupt.task);
  const InterruptRaised& request = interrupt.request;
  decision.record(task, InterruptExpired{interrupt.number});
  // Time cannot tell whether a call ran, so that question stays open.
  if (request.kind == InterruptKind::kOutcomeUnknown) {
    if (task.state() == TaskState::kWaiting) record_failure(decision, task, std::nullopt);
    return;
  }
  const std::string note =
      "nobody answered within " + format_duration(*request.expires_at - interrupt.raised_at);
  const bool rejects = task.def->interrupts.on_timeout == OnInterruptTimeout::kReject;
  if (rejects) decision.record(task, rejection(request.step, note));
  decision.record(
      task, InterruptClosed{interrupt.number, rejects ? Resolution::kRejected : Resolution::kExpired, note});
  const Failure failure =
      permanent({errors::kInterruptTimeout,
                 fmt::format("{} needed approval, and {}. `perdure retry {} {}` asks again",
                             request_label(request), note, decision.run.id, shell_word(task.id))});
  if (rejects) {
    act_on_closing(decision, task, interrupt);
  } else if (!has_ended(task.state())) {
    fail_task(decision, task, failure);
  }
}

}  // namespace perdure
