// The built-in agent loop. It keeps nothing that replay cannot build again.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/run/stopping.hpp"
#include "engine/run/task_scope.hpp"
#include "engine/steps/approval.hpp"
#include "engine/steps/fingerprint.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

struct Conversation;

// Where a result belongs: one call of a conversation's current answer.
struct CallSlot {
  Conversation* conversation = nullptr;
  std::size_t index = 0;
  unsigned resends = 0;
  std::shared_ptr<const ToolResult> edit;  // The arguments that a person put in place of the model's.
};

struct Conversation {
  const AgentDef& agent;
  std::shared_ptr<Transcript> transcript;
  ConversationFingerprint fingerprint;
  StepPath path;                     // Of the current turn.
  CallSlot caller;                   // Of an inner agent.
  StepNumber caller_step = kNoStep;  // Of an inner agent.

  StepNumber answer_step = kNoStep;
  Turn turn;
  std::size_t missing_results = 0;
  std::vector<std::unique_ptr<Conversation>> inner;
};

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

  void on_answered(Decision& decision, Task& task) override {
    enter(decision, task);
    // A conversation lives for as long as it lacks a result, so those of the later slots outlive the earlier.
    for (CallSlot& slot : std::exchange(held_, {})) {
      begin_calls({&slot, 1});
      carry_on(*slot.conversation);
    }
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
    path.push_back(1);
    return std::make_unique<Conversation>(
        Conversation{agent, *transcript, ConversationFingerprint(**transcript), std::move(path)});
  }

  // Takes the conversation as far as it can go, and then each of its callers that this completes.
  void carry_on(Conversation& first) {
    for (Conversation* conversation = &first; advance(*conversation);) {
      if (conversation == root_.get()) {
        take_final_answer();
        return;
      }
      answer_caller(*conversation);
      conversation = conversation->caller.conversation;
    }
  }

  // Returns whether the conversation has its final answer.
  bool advance(Conversation& conversation) {
    for (;;) {
      if (!conversation.turn.answer && !ask_model(conversation)) return false;
      if (conversation.turn.answer->calls.empty()) return true;
      if (conversation.turn.results.empty()) make_calls(conversation);
      if (conversation.missing_results > 0) return false;
      conversation.fingerprint.add(conversation.turn);
      conversation.transcript->turns.push_back(std::exchange(conversation.turn, {}));
      conversation.inner.clear();
      ++conversation.path.back();
    }
  }

  // Returns whether the answer was in the journal.
  bool ask_model(Conversation& conversation) {
    const bool within_limit = turns_used() < work_.max_turns;
    StepRequest request{.step = {.path = conversation.path,
                                 .kind = StepKind::kModel,
                                 .agent = conversation.agent.name,
                                 .name = conversation.agent.model,
                                 .fingerprint = conversation.fingerprint.next()},
                        .may_go = within_limit};
    const Admission admission = begin_steps(*decision_, *task_, token_, {&request, 1}).front();
    conversation.answer_step = admission.step;
    if (admission.verdict == Admit::kReplay) {
      conversation.turn.answer = task_->steps->step(admission.step).end.answer;
    } else if (admission.verdict == Admit::kGo) {
      awaited_[admission.step] = {&conversation};
      task_->attempt->calls.emplace(admission.step, StepKind::kModel);
      decision_->effects.push_back({task_->number, admission.step, ModelCall{conversation.transcript}});
    } else if (!within_limit && !task_->attempt->stopping) {
      fail({FailureClass::kPermanent, errors::kLimitExceeded,
            fmt::format(
                "the task used its {} turns without a final answer. Raise `limits: {{turns: ...}}` and "
                "clear it, or run `perdure retry {} {}` to allow as many again",
                work_.max_turns, decision_->run.id, shell_word(task_->id))});
    }
    return admission.verdict == Admit::kReplay;
  }

  std::uint64_t turns_used() const {
    const auto asked = std::ranges::count_if(
        task_->attempt->calls, [](const auto& call) { return call.second == StepKind::kModel; });
    return task_->steps->usage().model_calls - task_->usage_at_renewal.model_calls +
           static_cast<std::uint64_t>(asked);
  }

  void make_calls(Conversation& conversation) {
    const std::size_t count = conversation.turn.answer->calls.size();
    conversation.turn.results.resize(count);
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
    plan = plan_edited(*slot.edit);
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
      fill(slot, task_->steps->step(admission.step).end.result);
    } else if (plan.refusal) {
      finish({.step = admission.step, .outcome = StepOutcome::kErrored, .result = plan.refusal});
      fill(slot, plan.refusal);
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
    const ToolDef& tool = task_->dag().tools.at(task_->steps->step(step).began.name);
    StepFinished end = end_of_call(*task_, step, reply);
    // The model hears of a tool's own errors, but not of a call that the engine's stop cut off.
    const bool cut_off = reply.delivery == Delivery::kUnknown && task_->attempt->stopping;
    if (end.outcome == StepOutcome::kFailed && tool.on_error == OnError::kTellModel && !cut_off) {
      end = {.step = step, .outcome = StepOutcome::kErrored, .result = error_result(reply)};
    }
    finish(end);
    if (end.result) {
      fill(slot, end.result);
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
    fill(inner.caller, std::make_shared<const ToolResult>(ToolResult{inner.turn.answer->text}));
  }

  void take_final_answer() {
    const auto delivered = deliver_output(*task_, root_->turn.answer->text);
    if (delivered) return;
    supersede(*decision_, *task_, {root_->answer_step}, SupersedeCause::kInvalid);
    fail({FailureClass::kModelAtFault, delivered.error().type, delivered.error().message});
  }

  static void fill(const CallSlot& slot, std::shared_ptr<const ToolResult> result) {
    slot.conversation->turn.results[slot.index] =
        slot.edit ? edited_result(*slot.edit, *result) : std::move(result);
    --slot.conversation->missing_results;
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
  // Those of the input that is being handled.
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const AgentWork& work) { return std::make_unique<AgentWorker>(work); }

}  // namespace perdure
