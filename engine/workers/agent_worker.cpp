// The built-in agent loop. It keeps nothing that replay cannot build again.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/run/stopping.hpp"
#include "engine/run/task_scope.hpp"
#include "engine/steps/approval.hpp"
#include "engine/steps/limits.hpp"
#include "engine/workers/conversation.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

Failure stopped_without_result(const Conversation& conversation) {
  const ConversationEnd& ending = *conversation.ending;
  return permanent({ending.end.rejected ? errors::kRejected : errors::kToolFailed,
                    fmt::format("{} {}, and `stop_when` ended the task there, so it has no output: {}",
                                call_label(ending.tool, conversation.agent.name),
                                ending.end.rejected ? "was rejected" : "failed",
                                abbreviate(ending.end.result->content, 500))});
}

class AgentWorker final : public Worker {
 public:
  explicit AgentWorker(const AgentWork& work) : work_(work) {}

  void start(Decision& decision, Task& task) override {
    enter(decision, task);
    token_ = {task.attempts};
    const InputsRendered* inputs =
        kept_inputs(decision, task, [&](const Scope& scope) -> Result<InputsRendered> {
          auto prompt = work_.prompt.render(scope);
          if (!prompt) return in_key("prompt", prompt.error());
          return InputsRendered{.prompt = *std::move(prompt)};
        });
    if (inputs != nullptr) root_ = open(task.dag().agents.at(work_.agent), inputs->prompt, {});
    if (root_) carry_on(*root_);
  }

  void on_reply(Decision& decision, Task& task, StepNumber step,
                std::variant<ModelReply, ToolReply> reply) override {
    enter(decision, task);
    const CallSlot slot = awaited_.extract(step).mapped();
    const bool has_result = std::visit([&](auto& body) { return take_reply(slot, step, body); }, reply);
    if (has_result) carry_on(*slot.conversation);
  }

  void on_woken(Decision& decision, Task& task) override {
    enter(decision, task);
    const std::vector<Conversation*> guarded = std::exchange(guarded_, {});
    // A conversation lives for as long as it lacks a result, so those of the later slots outlive the earlier.
    for (CallSlot& slot : std::exchange(held_, {})) {
      begin_calls({&slot, 1});
      carry_on(*slot.conversation);
    }
    for (Conversation* conversation : guarded) carry_on(*conversation);
  }

 private:
  void enter(Decision& decision, Task& task) {
    decision_ = &decision;
    task_ = &task;
  }

  std::unique_ptr<Conversation> open(const AgentDef& agent, std::string prompt, StepPath path) {
    auto transcript = open_transcript(decision_->run, *task_, agent, std::move(prompt));
    if (!transcript) {
      fail(permanent(transcript.error()));
      return nullptr;
    }
    if (path.empty()) (*transcript)->turns = work_.history;
    path.push_back(1);
    return std::make_unique<Conversation>(
        Conversation{agent, *transcript, ConversationFingerprint(**transcript), std::move(path)});
  }

  // Takes the conversation as far as it can go, and then each of its callers that this completes.
  void carry_on(Conversation& first) {
    for (Conversation* conversation = &first; advance(*conversation) && conversation != root_.get();) {
      answer_caller(*conversation);
      conversation = conversation->caller.conversation;
    }
  }

  // Returns whether the conversation has ended with something to hand on.
  bool advance(Conversation& conversation) {
    if (!conversation.input_passed && !guard_input(conversation)) return false;
    while (!conversation.ending) {
      if (!conversation.turn.answer && !ask_model(conversation)) return false;
      if (conversation.turn.answer->calls.empty()) {
        conversation.ending.emplace().end.result =
            std::make_shared<const ToolResult>(ToolResult{conversation.turn.answer->text});
        break;
      }
      if (conversation.turn.results.empty()) make_calls(conversation);
      if (conversation.missing_results > 0) return false;
      if (const auto applied = conversation.apply_stop_rule(TaskScope::of_inputs(decision_->run, *task_));
          !applied) {
        fail(permanent(applied.error()));
        return false;
      }
      if (!conversation.ending) conversation.next_turn();
    }
    return accept_ending(conversation);
  }

  // Returns whether the answer was in the journal.
  bool ask_model(Conversation& conversation) {
    StepRequest request{.step = {.path = conversation.path,
                                 .kind = StepKind::kModel,
                                 .agent = conversation.agent.name,
                                 .name = conversation.agent.model,
                                 .fingerprint = conversation.fingerprint.next()}};
    const Admission admission = begin_steps(*decision_, *task_, token_, {&request, 1}).front();
    conversation.answer_step = admission.step;
    if (admission.verdict == Admit::kReplay) {
      conversation.turn.answer = task_->steps->step(admission.step).end.answer;
    } else if (admission.verdict == Admit::kGo) {
      awaited_[admission.step] = {&conversation};
      task_->attempt->calls.emplace(admission.step, StepKind::kModel);
      decision_->effects.push_back({task_->number, admission.step, ModelCall{conversation.transcript}});
    }
    return admission.verdict == Admit::kReplay;
  }

  bool guard(Conversation& conversation, const GuardedText& subject) {
    StepNumber judging = kNoStep;
    const Guarded guarded = check_guardrails(*decision_, *task_, subject, judging);
    if (guarded == Guarded::kJudging) awaited_[judging] = {&conversation};
    if (guarded == Guarded::kHeld) guarded_.push_back(&conversation);
    return guarded == Guarded::kPassed;
  }

  bool guard_input(Conversation& conversation) {
    StepPath turn = conversation.path;
    turn.back() = 0;
    const std::string_view input = conversation.input();
    conversation.input_passed =
        guard(conversation, {conversation.agent, GuardStage::kInput, turn, 0, input, input});
    return conversation.input_passed;
  }

  bool accept_ending(Conversation& conversation) {
    const ConversationEnd& ending = *conversation.ending;
    const ToolResult& result = *ending.end.result;
    const bool is_root = &conversation == root_.get();
    if (result.is_error && is_root) {
      fail(stopped_without_result(conversation));
      return false;
    }
    const bool is_typed = is_root && task_->def->output == OutputFormat::kJson;
    const Result<Json> output = is_typed ? read_output(*task_, result.content) : Json(result.content);
    if (!output) {
      refuse_output(conversation, output.error());
      return false;
    }
    const auto calls = static_cast<std::uint32_t>(conversation.turn.answer->calls.size());
    return guard(conversation, {conversation.agent, GuardStage::kOutput, conversation.path, calls,
                                conversation.input(), result.content, &*output}) &&
           (!is_root || deliver_output(*task_, result.content));
  }

  // To ask the model again would not change what a tool returned.
  void refuse_output(const Conversation& conversation, const Error& error) {
    const bool is_answer = conversation.ending->tool.empty();
    if (is_answer) {
      supersede(*decision_, *task_,
                task_->steps->with_dependents(task_->steps->step(conversation.answer_step)),
                SupersedeCause::kInvalid);
    }
    fail({is_answer ? FailureClass::kModelAtFault : FailureClass::kPermanent, error.type, error.message});
  }

  void make_calls(Conversation& conversation) {
    const std::size_t count = conversation.turn.answer->calls.size();
    conversation.turn.results.resize(count);
    conversation.call_ends.assign(count, {});
    conversation.missing_results = count;
    std::vector<CallSlot> slots;
    slots.reserve(count);
    for (std::size_t index = 0; index < count; ++index) slots.push_back({&conversation, index});
    begin_calls(slots);
  }

  PlannedCall plan_slot(CallSlot& slot) {
    const Conversation& conversation = *slot.conversation;
    const RequestedCall& call = conversation.turn.answer->calls[slot.index];
    StepPath path = conversation.path;
    path.push_back(static_cast<std::uint32_t>(slot.index + 1));
    PlannedCall plan = plan_call(decision_->run, *task_, conversation.agent, call, path);
    const auto plan_edited = [&](const ToolResult& edit) {
      return plan_call(decision_->run, *task_, conversation.agent, {call.id, call.name, edit.content}, path);
    };
    slot.edit = review_approval(*decision_, *task_, plan.request, [&](const ToolResult& edit) {
      const PlannedCall edited = plan_edited(edit);
      return edited.request.destination ? edited.request.destination() : std::string();
    });
    if (!slot.edit) return plan;
    Fingerprint unedited = std::move(plan.request.step.fingerprint);
    plan = plan_edited(*slot.edit);
    plan.request.unedited = std::move(unedited);
    plan.request.step.arguments.emplace(arguments_of({.arguments = slot.edit->content}));
    return plan;
  }

  void begin_calls(std::span<CallSlot> slots) {
    std::vector<PlannedCall> plans;
    std::vector<StepRequest> requests;
    for (CallSlot& slot : slots) {
      plans.push_back(plan_slot(slot));
      requests.push_back(std::move(plans.back().request));
    }
    const auto is_defined = [&](std::string_view tool) { return task_->dag().tools.contains(tool); };
    const std::vector<Admission> admissions = begin_steps(*decision_, *task_, token_, requests, is_defined);
    // Inner agents come last: one of them may stop the attempt, and must find every call to stop.
    for (const bool inner : {false, true}) {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        if ((plans[i].inner != nullptr) == inner) perform(slots[i], plans[i], admissions[i]);
      }
    }
  }

  void perform(const CallSlot& slot, PlannedCall& plan, const Admission& admission) {
    if (admission.verdict == Admit::kWait) {
      held_.push_back(slot);
    } else if (admission.verdict == Admit::kReplay) {
      const Step& replayed = task_->steps->step(admission.step);
      fill(slot, {replayed.end.result, replayed.began.kind == StepKind::kApproval});
    } else if (plan.refusal) {
      finish({.step = admission.step, .outcome = StepOutcome::kErrored, .result = plan.refusal});
      fill(slot, {plan.refusal});
    } else if (plan.inner != nullptr) {
      auto inner = open(*plan.inner, std::move(plan.input), task_->steps->step(admission.step).began.path);
      if (!inner) return;
      inner->caller = slot;
      inner->caller_step = admission.step;
      Conversation& called = *slot.conversation->inner.emplace_back(std::move(inner));
      if (advance(called)) answer_caller(called);
    } else {
      awaited_[admission.step] = slot;
      send_tool_call(*decision_, *task_, admission.step,
                     {.target = *plan.target,
                      .folder = plan.tool->folder,
                      .timeout = plan.tool->timeout,
                      .delay = kResendDelay * slot.resends});
    }
  }

  bool take_reply(const CallSlot& slot, StepNumber step, ModelReply& reply) {
    reply.usage = priced(reply.usage, *slot.conversation->transcript->model);
    if (auto* failure = std::get_if<Failure>(&reply.outcome)) {
      finish({.step = step, .outcome = StepOutcome::kFailed, .failure = *failure, .usage = reply.usage});
      fail(std::move(*failure));
      return false;
    }
    auto answer = std::make_shared<const Answer>(std::get<Answer>(std::move(reply.outcome)));
    finish({.step = step, .outcome = StepOutcome::kSucceeded, .answer = answer, .usage = reply.usage});
    slot.conversation->turn.answer = std::move(answer);
    return true;
  }

  bool take_reply(const CallSlot& slot, StepNumber step, ToolReply& reply) {
    if (task_->steps->step(step).began.stage) return finish_guardrail(*decision_, *task_, step, reply);
    const ToolDef& tool = task_->dag().tools.at(task_->steps->step(step).began.name);
    StepFinished end = end_of_call(*task_, step, reply);
    // The model hears of a tool's own errors, but not of a call that the engine's stop cut off.
    const bool cut_off = reply.delivery == Delivery::kUnknown && task_->attempt->stopping;
    if (end.outcome == StepOutcome::kFailed && tool.on_error == OnError::kTellModel && !cut_off) {
      end = {.step = step, .outcome = StepOutcome::kErrored, .result = error_result(reply)};
    }
    finish(end);
    if (end.result) {
      fill(slot, {end.result});
      return true;
    }
    const bool resend = end.outcome == StepOutcome::kUnknown && tool.effect == ToolEffect::kIdempotent &&
                        reply.failure.retryable() && slot.resends < Limits::kResendsPerAttempt &&
                        !task_->attempt->stopping;
    if (resend) {
      CallSlot again{slot.conversation, slot.index, slot.resends + 1};
      begin_calls({&again, 1});
      return false;
    }
    if (reply.delivery == Delivery::kErrored) reply.failure.type = errors::kToolFailed;
    reply.failure.message =
        fmt::format("{}: {}", call_label(tool.name, slot.conversation->agent.name), reply.failure.message);
    fail(std::move(reply.failure));
    return false;
  }

  void answer_caller(const Conversation& inner) {
    finish({.step = inner.caller_step, .outcome = StepOutcome::kSucceeded});
    fill(inner.caller, inner.ending->end);
  }

  static void fill(const CallSlot& slot, CallEnd end) {
    Conversation& conversation = *slot.conversation;
    conversation.turn.results[slot.index] = slot.edit ? edited_result(*slot.edit, *end.result) : end.result;
    conversation.call_ends[slot.index] = std::move(end);
    --conversation.missing_results;
  }

  void finish(StepFinished end) { finish_step(*decision_, *task_, token_, std::move(end)); }

  // While the engine stops, a call that can be made again is left for when the attempt goes on.
  void fail(Failure failure) {
    if (task_->attempt->suspending && failure.cause == FailureClass::kTransient) return;
    fail_attempt(*decision_, *task_, std::move(failure));
  }

  static constexpr Duration kResendDelay = std::chrono::milliseconds(500);

  const AgentWork& work_;
  AttemptToken token_;
  std::unique_ptr<Conversation> root_;
  std::map<StepNumber, CallSlot> awaited_;
  std::vector<CallSlot> held_;
  std::vector<Conversation*> guarded_;  // Held by a guardrail.
  // Those of the input that is being handled.
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const AgentWork& work) { return std::make_unique<AgentWorker>(work); }

}  // namespace perdure
