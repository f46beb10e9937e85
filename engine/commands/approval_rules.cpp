// A wait for a person to approve a call, or a text that a guardrail has flagged.

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/commands/interrupt_rules.hpp"
#include "engine/commands/lifecycle.hpp"
#include "engine/commands/reopen.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/workers/external_call.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/planned_call.hpp"

namespace perdure {
namespace {

Result<void> check_approves_or_rejects(const std::string& id, Resolution resolution) {
  if (resolution == Resolution::kApproved || resolution == Resolution::kRejected) return {};
  return Error{errors::kConflict, fmt::format("interrupt {0} asks for an approval; answer with "
                                              "`perdure approve {0}` or `perdure reject {0}`",
                                              id)};
}

StepFinished rejection(StepNumber step, std::string_view note) {
  return {.step = step,
          .outcome = StepOutcome::kErrored,
          .result = answer_result(to_json(JsonObject{{"error", "rejected"}, {"note", note}}), true)};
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
  if (task.is_undo())
    return Error{errors::kUsage, "an undo has no arguments to edit; approve or reject it as it is"};
  if (request.agent.empty()) {
    return Error{errors::kUsage,
                 fmt::format("task {} has no arguments to edit; edit the file and clear it", task.id)};
  }
  end.result = answer_result(to_json(closing.arguments.value_or(request.arguments)));
  const Step& asked = task.steps->step(request.step);
  if (asked.began.external) {
    PERDURE_TRY(check_external_edit(asked, closing.arguments.value_or(request.arguments)));
    end.destination = asked.began.as<ApprovalStep>()->destination;
    return end;
  }
  RequestedCall call = task.steps->step(asked.asked_by).end.answer->calls.at(asked.began.path.position() - 1);
  call.arguments = end.result->content.text();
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

Result<StepFinished> approval_or_rejection(const Run& run, const Task& task, const InterruptRaised& request,
                                           InterruptAnswer& answer) {
  if (answer.closing.resolution == Resolution::kRejected) return rejection(request.step, answer.closing.note);
  return approval(run, task, request, answer.closing);
}

void on_approval_closed(Decision& decision, Task& task, const Interrupt& /*interrupt*/) {
  go_on_after_answer(decision, task);
}

// A model is told of a call that was rejected, but a rejected text ends the task.
void on_guardrail_closed(Decision& decision, Task& task, const Interrupt& interrupt) {
  if (interrupt.closing->resolution != Resolution::kRejected) return go_on_after_answer(decision, task);
  close_approvals(decision, task);
  fail_task(decision, task, guardrail_rejected(decision.run, task, interrupt.request.step));
}

void on_approval_expired(Decision& decision, Task& task, const Interrupt& interrupt) {
  const InterruptRaised& request = interrupt.request;
  const std::string note =
      "nobody answered within " + format_duration(*request.expires_at - interrupt.raised_at);
  if (task.def->interrupts.on_timeout == OnInterruptTimeout::kReject) {
    decision.record(task, rejection(request.step, note));
    decision.record(task, InterruptClosed{interrupt.number, Resolution::kRejected, note});
    return rules_of(request.kind).on_closed(decision, task, interrupt);
  }
  decision.record(task, InterruptClosed{interrupt.number, Resolution::kExpired, note});
  if (has_ended(task.state())) return;
  fail_task(decision, task,
            permanent({errors::kInterruptTimeout,
                       fmt::format("{} needed approval, and {}. `perdure retry {} {}` asks again",
                                   request_label(request), note, decision.run.id, shell_word(task.id))}));
}

}  // namespace

const InterruptRules kApprovalRules{check_approves_or_rejects, approval_or_rejection, on_approval_closed,
                                    on_approval_expired};
const InterruptRules kGuardrailRules{check_approves_or_rejects, approval_or_rejection, on_guardrail_closed,
                                     on_approval_expired};

}  // namespace perdure
