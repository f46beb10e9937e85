#include "engine/base/text.hpp"
#include "engine/calls/render.hpp"
#include "engine/replay/earlier_sends.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/proof.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/workers/external_steps.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

#include <fmt/core.h>

namespace perdure {
namespace {

Failure unproven_failure(const Run& run, const Task& task, const Failure& failure) {
  return permanent(
      {failure.type,
       fmt::format("{}. It may have acted first, so it is not retried by itself: find out, then run `perdure "
                   "retry {} {}`. Exit code {} or `on_error: fail` says that a failure had no effect",
                   failure.message, run.id, shell_word(task.id), kExitCodeOfNoEffect)});
}

// A `command`, `shell` or `http` task: one tool step, named after the task. A process may take more of its
// own.
class CallWorker final : public Worker {
 public:
  explicit CallWorker(const CallWork& work) : work_(work) {}

  void start(Decision& decision, Task& task) override {
    const InputsRendered* inputs =
        kept_inputs(decision, task, [&](const Scope& scope) -> Result<InputsRendered> {
          PERDURE_ASSIGN(Target target, render_target(work_.target, scope, nullptr));
          return InputsRendered{.target = std::move(target)};
        });
    if (inputs == nullptr || !render_model(decision, task)) return;
    withdraw_finished_read(decision, task);
    const Target& target = *inputs->target;
    const StepPath path = StepPath::of_plain_task();
    const std::string endpoint = work_.effect == ToolEffect::kRead ? "" : endpoint_digest(work_.target);
    StepRequest request{{.path = path,
                         .name = task.def->id,
                         .fingerprint = fingerprint_of_arguments(show(target)),
                         .details = ToolStep{.effect = work_.effect, .endpoint = endpoint}}};
    request.destination = [&target] { return destination_digest(target); };
    request.needs_approval = doubt_about_earlier_send(task, work_);
    if (work_.callback) {
      std::optional<WaitTarget> wait = render_tasks_wait(decision, task, *work_.callback);
      if (!wait) return;
      make_waiting(request, *std::move(wait));
    }
    const Admission admission = begin_plain_task(decision, task, request);
    if (admission.verdict == Admit::kReplay) {
      take_result(decision, task, task.steps->step(admission.step));
    } else if (admission.verdict == Admit::kGo) {
      ToolCall call{
          .target = target,
          .log_output = true,
          .keep_output = (task.def->output != OutputFormat::kNone || work_.remedies.undo) && !work_.callback};
      call.parses_output = task.def->output == OutputFormat::kJson && !work_.callback;
      if (task.def->output == OutputFormat::kFile) {
        call.output_use = OutputUse::kFile;
        call.file_name = task.def->id;
        call.log_output = false;
      }
      if (std::holds_alternative<ProcessTarget>(target)) call.access = std::make_shared<WorkerAccess>();
      if (model_) call.access->model = model_->model_name;
      process_ = admission.step;
      send_tool_call(decision, task, admission.step, std::move(call));
    }
  }

  void on_request(Decision& decision, Task& task, ExternalRequest& request) override {
    external(task).on_request(decision, std::move(request));
  }

  void on_woken(Decision& decision, Task& task) override {
    if (external_) external_->on_woken(decision);
    // Its callback has come while the attempt was still waiting for an answer through the gateway.
    if (work_.callback && process_ != kNoStep && task.steps->step(process_).replays())
      take_result(decision, task, task.steps->step(process_));
  }

  void on_reply(Decision& decision, Task& task, StepNumber step,
                std::variant<ModelReply, ToolReply> any) override {
    if (auto* relayed = std::get_if<ModelReply>(&any))
      return external_->on_relayed(decision, step, std::move(*relayed));
    auto& reply = std::get<ToolReply>(any);
    if (external_ && !external_->on_process_end(decision, reply)) {
      finish_step(decision, task, {task.attempts},
                  end_of_interrupted_process(task.steps->step(step), reply.delivery));
      return;
    }
    parsed_output_ = std::move(reply.parsed_output);
    StepFinished end = end_of_call(task, step, reply, work_.errors_are_proof);
    if (end.own_failure && work_.effect == ToolEffect::kOnce)
      end.failure = unproven_failure(decision.run, task, *end.failure);
    if (end.result && work_.effect == ToolEffect::kRead) {
      // Such a call runs again rather than replays, so the task's output is the only copy that is needed.
      if (const auto delivered = deliver(task, std::exchange(end.result, nullptr)->content.text());
          !delivered) {
        end.outcome = StepOutcome::kFailed;
        end.failure = Failure{FailureClass::kTransient, delivered.error().type, delivered.error().message};
      }
    }
    finish_step(decision, task, {task.attempts}, std::move(end));
    const Step& finished = task.steps->step(step);
    const bool put_off = task.attempt->stop_cause == AttemptStop::kSuspension &&
                         finished.end.outcome == StepOutcome::kNotSent &&
                         finished.end.failure->type == errors::kWorkerLost;
    if (finished.end.result) take_result(decision, task, finished);
    if (finished.end.failure && !put_off) fail_attempt(decision, task, *finished.end.failure);
    if (task.attempt->output && step > 1) external(task).on_success(decision);
  }

 private:
  bool render_model(Decision& decision, Task& task) {
    if (work_.model.empty()) return true;
    const auto model = empty_transcript(decision.run, task, work_.model);
    if (!model) fail_attempt(decision, task, permanent(model.error()));
    if (model) model_ = *model;
    return model_ != nullptr;
  }

  ExternalSteps& external(Task& task) {
    if (!external_) external_ = std::make_unique<ExternalSteps>(task, process_, model_);
    return *external_;
  }

  Result<void> deliver(Task& task, std::string_view text) {
    if (!parsed_output_) return deliver_output(task, text);
    task.attempt->output = std::exchange(parsed_output_, std::nullopt);
    return {};
  }

  // The effect has happened, so another try could only read the same output again.
  void take_result(Decision& decision, Task& task, const Step& step) {
    const auto delivered = deliver(task, step.end.result->content.text());
    if (!delivered) fail_attempt(decision, task, permanent(delivered.error()));
  }

  const CallWork& work_;
  std::optional<Json> parsed_output_;  // Of the latest reply.
  StepNumber process_ = kNoStep;
  std::shared_ptr<const Transcript> model_;
  std::unique_ptr<ExternalSteps> external_;  // From the process's first request on.
};

}  // namespace

std::unique_ptr<Worker> make_worker(const CallWork& work) { return std::make_unique<CallWorker>(work); }

}  // namespace perdure
