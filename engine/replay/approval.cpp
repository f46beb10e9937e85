#include "engine/replay/approval.hpp"

#include <algorithm>

#include "engine/replay/call_order.hpp"
#include "engine/replay/call_rules.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/forks.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/supersede.hpp"

namespace perdure {
namespace {

const Step* approval_with(const StepLog& log, const StepPath& path, StepOutcome outcome) {
  const Step* approval = log.current(path, StepKind::kApproval);
  return approval != nullptr && approval->end.outcome == outcome ? approval : nullptr;
}

StepBegan approval_step(const Task& task, const StepRequest& request) {
  const StepBegan& call = request.step;
  ApprovalStep approval{.destination = request.destination(),
                        .shown = request.held_text,
                        .parameters = request.parameters,
                        .stage = call.stage()};
  if (const auto* tool = call.as<ToolStep>()) {
    approval.server = tool->server;
    if (call.external) approval.key = tool->key;
    approval.shown = tool->edited;
    approval.given = tool->given;
    approval.origin = tool->origin;
  }
  return {.path = call.path,
          .agent = call.agent,
          .name = call.name,
          .fingerprint = request.first_fingerprint(),
          .attempt = task.attempts,
          .external = call.external,
          .details = std::move(approval)};
}

}  // namespace

std::shared_ptr<const ToolResult> review_approval(
    Decision& decision, Task& task, const StepRequest& request,
    const std::function<std::string(const ToolResult&)>& destination_with) {
  const StepLog& log = *task.steps;
  if (decision.run.origin.fork) copy_approval(decision, task, request, destination_with);
  const Step* approval = log.current(request.step.path, StepKind::kApproval);
  if (approval == nullptr) return nullptr;
  const bool approved = approval->end.outcome == StepOutcome::kSucceeded;
  const Step* call = log.current(request.step.path, StepKind::kTool);
  const bool is_same_tool = approval->began.name == request.step.name;
  const bool has_run = is_same_tool && call != nullptr && call->replays();
  const auto goes_elsewhere = [&] {
    if (!is_same_tool) return true;
    if (approval->end.result)
      return !destination_with || destination_with(*approval->end.result) != approval->end.destination;
    return !request.destination || request.destination() != approval->began.as<ApprovalStep>()->destination;
  };
  const bool has_moved =
      approved && !has_run && goes_elsewhere();  // A rejection stands wherever it would go.
  if (!has_moved && approval->began.fingerprint == request.step.fingerprint) {
    return approved ? approval->end.result : nullptr;
  }
  supersede(decision, task, {approval->number}, SupersedeCause::kDiverged,
            {has_moved ? "destination" : "arguments"});
  return nullptr;
}

void note_edit(StepRequest& request, Fingerprint unedited, std::shared_ptr<const ToolResult> edit) {
  Json arguments = arguments_of({.arguments = edit->content.text()});
  request.step.fingerprint = fingerprint_of_arguments(arguments);
  // The file may have put an inner agent in the place of the tool since the call ran.
  auto* inner = request.step.as<AgentStep>();
  (inner != nullptr ? inner->edited : request.step.as<ToolStep>()->edited).emplace(std::move(arguments));
  request.unedited = std::move(unedited);
  request.edit = std::move(edit);
}

std::shared_ptr<const ToolResult> edited_result(const ToolResult& arguments, const ToolResult& result) {
  const JsonObject told{{"note", "A person edited the arguments before the call ran."},
                        {"arguments", arguments_of({.arguments = arguments.content.text()})},
                        {"result", result.content.text()}};
  return std::make_shared<const ToolResult>(
      ToolResult{{to_json(told), result.content.files()}, result.is_error});
}

bool has_open_interrupt(const Run& run, const Task& task, const Step& step) {
  return std::ranges::any_of(task.open_interrupts(), [&](std::uint32_t number) {
    return run.interrupts[number - 1].request.step == step.number;
  });
}

bool is_being_asked(const Run& run, const Task& task, const StepPath& path) {
  const Step* open = approval_with(*task.steps, path, StepOutcome::kOpen);
  return open != nullptr && has_open_interrupt(run, task, *open);
}

bool is_approved(const StepLog& log, const StepPath& path) {
  return approval_with(log, path, StepOutcome::kSucceeded) != nullptr;
}

const Step* rejection_of(const StepLog& log, const StepPath& path) {
  return approval_with(log, path, StepOutcome::kErrored);
}

void request_approval(Decision& decision, Task& task, const StepRequest& request,
                      std::optional<Precedent> precedent) {
  const StepBegan& call = request.step;
  if (!is_being_asked(decision.run, task, call.path)) {
    decision.record(task, approval_step(task, request));
    std::string reason = request.needs_approval.value_or("");
    if (precedent) reason += (reason.empty() ? "" : ", and ") + precedent->reason;
    raise_interrupt(decision, task, call.stage() ? InterruptKind::kGuardrail : InterruptKind::kApproval,
                    task.steps->steps().back(), std::move(reason),
                    precedent ? std::move(precedent->call) : std::nullopt);
  }
  CallOrder(task.attempt->effects).block_callers(call.path);
  if (!task.waits_for_people()) stop_attempt(decision, task, AttemptStop::kInterrupt);
}

InterruptRaised interrupt_about(const Run& run, const Task& task, InterruptKind kind, const Step& step,
                                std::string reason) {
  InterruptRaised raised{.kind = kind,
                         .step = step.number,
                         .agent = step.began.agent,
                         .tool = step.began.name,
                         .arguments = task.steps->arguments_of(step),
                         .reason = std::move(reason),
                         .stage = step.began.stage(),
                         .server = std::string(step.began.server())};
  // Whoever answers for a call answers for its undo.
  const Task& owner = task.is_undo() ? run.task(undone_task(step.began)) : task;
  if (const ToolDef* tool = tool_of(owner.dag(), step.began)) {
    raised.approvers = tool->approvers.names;
    if (kind == InterruptKind::kApproval && tool->approvers.approvals > 1)
      raised.approvals = tool->approvers.approvals;
  }
  if (task.is_undo() && raised.approvers.empty()) raised.approvers = owner.def->interrupts.approvers;
  if (kind == InterruptKind::kQuestion) {
    const Json& schema = step.began.wait()->as<QuestionWait>()->schema;
    raised.schema.emplace(schema.is_null() ? Json(JsonObject{{"type", "string"}}) : schema);
  }
  return raised;
}

std::optional<Duration> interrupt_timeout(const Task& task, const StepBegan& step) {
  const WaitTarget* wait = step.wait();
  if (wait != nullptr && wait->as<QuestionWait>() != nullptr && wait->timeout) return wait->timeout;
  const ToolDef* tool = task.is_undo() ? nullptr : tool_of(task.dag(), step);
  return tool != nullptr && tool->approvers.timeout ? tool->approvers.timeout : task.def->interrupts.timeout;
}

void raise_interrupt(Decision& decision, Task& task, InterruptKind kind, const Step& step, std::string reason,
                     std::optional<EarlierCall> earlier) {
  if (has_open_interrupt(decision.run, task, step)) return;
  InterruptRaised raised = interrupt_about(decision.run, task, kind, step, std::move(reason));
  raised.earlier_call = std::move(earlier);
  if (const auto timeout = interrupt_timeout(task, step.began)) raised.expires_at = decision.now + *timeout;
  decision.record(task, std::move(raised));
}

}  // namespace perdure
