#include "engine/workers/work.hpp"

#include <fmt/core.h>

#include "engine/base/text.hpp"
#include "engine/calls/file_reply.hpp"
#include "engine/calls/not_text.hpp"
#include "engine/calls/render_wait.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/state/task_scope.hpp"

namespace perdure {

const InputsRendered* kept_inputs(Decision& decision, Task& task,
                                  const std::function<Result<InputsRendered>(const Scope&)>& render) {
  const InputsRendered* kept = task.steps->inputs();
  if (kept != nullptr && kept->generation == task.generation) return kept;
  auto inputs = render(TaskScope::of_inputs(decision.run, task));
  if (!inputs) {
    fail_attempt(decision, task, permanent(inputs.error()));
    return nullptr;
  }
  inputs->generation = task.generation;
  decision.record(task, *std::move(inputs));
  return task.steps->inputs();
}

std::optional<WaitTarget> render_tasks_wait(Decision& decision, Task& task, const WaitDef& wait) {
  Result<WaitTarget> target = render_wait(wait, TaskScope::of_inputs(decision.run, task), nullptr);
  if (!target) {
    fail_attempt(decision, task, permanent(target.error()));
    return std::nullopt;
  }
  target->on_failure = wait.skips_on_timeout ? OnWaitFailure::kSkip : OnWaitFailure::kFail;
  return *std::move(target);
}

void make_waiting(StepRequest& request, WaitTarget wait) {
  auto& step = std::get<ToolStep>(request.step.details);
  if (!wait.is_callback) {
    step.effect = ToolEffect::kIdempotent;
    step.endpoint = endpoint_digest(wait);
  }
  request.may_repeat |= !wait.acts();
  step.wait = std::move(wait);
}

Admission begin_plain_task(Decision& decision, Task& task, StepRequest& request) {
  review_approval(decision, task, request);
  const Admission admission = begin_steps(decision, task, {task.attempts}, {&request, 1}).front();
  if (rejection_of(*task.steps, StepPath::of_plain_task()) == nullptr) return admission;
  fail_attempt(decision, task,
               permanent({errors::kRejected,
                          fmt::format("a person rejected this call; `perdure journal {} {}` says who",
                                      decision.run.id, shell_word(task.id))}));
  return {Admit::kStopping};
}

void fail_unless_suspending(Decision& decision, Task& task, Failure failure) {
  if (task.attempt->stop_cause == AttemptStop::kSuspension && failure.cause == FailureClass::kTransient)
    return;
  // Nothing is wrong with the calls that are under way.
  if (failure.type == errors::kBudgetSpent) return fail_after_calls(task, std::move(failure));
  fail_attempt(decision, task, std::move(failure));
}

void send_tool_call(Decision& decision, Task& task, StepNumber step, ToolCall call) {
  const Step& begun = task.steps->step(step);
  if (!call.dag) call.dag = task.definition->dag;
  call.run_id = decision.run.id;
  call.task_id = task.id;
  call.attempt = task.attempts;
  call.inherits_as_task |= !task.definition->strict;
  if (auto* process = std::get_if<ProcessTarget>(&call.target)) process->is_script &= task.definition->strict;
  if (begun.began.acts()) call.idempotency_key = idempotency_key(decision.run, task, begun);
  if (call.mcp) task.attempt->mcp_servers.insert(call.mcp->server);
  task.attempt->calls.emplace(step, begun.began.kind());
  decision.effects.push_back({task.number, step, std::move(call)});
  // An approved call can leave during a stop, and the next stop must reach it.
  task.attempt->phase = std::min(task.attempt->phase, AttemptPhase::kStopping);
}

StepFinished end_of_call(const Task& task, StepNumber step, ToolReply& reply, bool errors_are_proof) {
  if (reply.delivery == Delivery::kSucceeded) {
    return {.step = step,
            .outcome = StepOutcome::kSucceeded,
            .result = std::make_shared<const ToolResult>(ToolResult{take_content(reply)})};
  }
  if (task.attempt->stop_cause == AttemptStop::kTimeout && reply.failure.type == errors::kWorkerLost) {
    reply.failure = {FailureClass::kTransient, errors::kTimeout, timeout_message(task)};
  }
  const Step& begun = task.steps->step(step);
  // Nothing about a read is in doubt, so to it any status is the tool's own error.
  if (!begun.began.acts() && reply.failure.type == errors::kHttpStatus) reply.delivery = Delivery::kErrored;
  return end_of_failed_call(begun, reply.delivery, errors_are_proof, reply.failure);
}

Result<Json> read_text_as(OutputFormat format, std::string_view text) {
  Json output;
  if (format == OutputFormat::kText) {
    if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
    output = text;
  } else if (is_read_as_json(format)) {
    if (format == OutputFormat::kFile) PERDURE_TRY(check_has_file(text));
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    auto parsed = parse_json(text);
    if (!parsed) {
      return Error{
          errors::kInvalidOutput,
          fmt::format("the task says `output: {}`, but its output is not JSON ({}); it begins {}",
                      name_of(format), parsed.error().message, to_json(Json(abbreviate(text, 200))))};
    }
    output = *std::move(parsed);
  }
  return output;
}

Result<Json> read_output(const Task& task, std::string_view text) {
  return read_text_as(task.def->output, text);
}

Result<void> deliver_output(Task& task, std::string_view text) {
  if (task.def->output != OutputFormat::kNone) PERDURE_TRY(check_is_text(text));
  PERDURE_ASSIGN(task.attempt->output, read_output(task, text));
  return {};
}

}  // namespace perdure
