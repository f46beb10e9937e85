// The built-in agent loop. It keeps nothing that replay cannot build again.

#include <fmt/core.h>

#include <algorithm>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/call_order.hpp"
#include "engine/replay/limits.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/withdrawals.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/discovery.hpp"
#include "engine/workers/ending.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

class AgentWorker final : public Worker {
 public:
  explicit AgentWorker(const AgentWork& work) : work_(work) {}

  void start(Decision& decision, Task& task) override {
    enter(decision, task);
    token_ = {task.attempts};
    const InputsRendered* inputs =
        kept_inputs(decision, task, [&](const Scope& scope) -> Result<InputsRendered> {
          auto prompt = work_.prompt.render(ShownScope(scope));
          if (!prompt) return in_key("prompt", prompt.error());
          return InputsRendered{.prompt = *std::move(prompt)};
        });
    if (inputs != nullptr) open_root();
  }

  void on_reply(Decision& decision, Task& task, StepNumber step,
                std::variant<ModelReply, ToolReply> reply) override {
    enter(decision, task);
    if (task.steps->step(step).began.kind() == StepKind::kDiscovery) {
      const auto found = finish_discovery(decision, task, step, std::get<ToolReply>(reply));
      if (!found) fail(found.error());
      if (found && task.attempt->calls.empty()) open_root();
      return;
    }
    const CallSlot slot = awaited_.extract(step).mapped();
    const bool can_go_on = std::visit([&](auto& body) { return take_reply(slot, step, body); }, reply);
    if (!can_go_on) return;
    drive(*slot.conversation);
    if (const Step& ended = task.steps->step(step); ended.began.acts()) begin_next_calls(ended);
    follow_inner_agents();
  }

  void on_woken(Decision& decision, Task& task) override {
    enter(decision, task);
    const std::vector<Conversation*> guarded = std::exchange(guarded_, {});
    for (std::vector<CallSlot>& slots : std::exchange(awaiting_lookup_, {})) {
      begin_calls(slots);
      drive(*slots.front().conversation);
    }
    begin_waiting_calls();
    for (Conversation* conversation : guarded) drive(*conversation);
    follow_inner_agents();
  }

 private:
  void enter(Decision& decision, Task& task) {
    decision_ = &decision;
    task_ = &task;
  }

  // A conversation lives for as long as it lacks a result, so that of a waiting call is still there.
  void begin_again(CallSlot slot) {
    begin_calls({&slot, 1});
    drive(*slot.conversation);
  }

  void begin_waiting_calls() {
    held_.merge(queued_);
    for (auto& [path, slot] : std::exchange(held_, {})) begin_again(std::move(slot));
  }

  void follow_inner_agents() {
    while (CallOrder(task_->attempt->effects).take_news()) begin_waiting_calls();
  }

  void begin_next_calls(const Step& effect) {
    // A failure may also rule out calls that wait for a person.
    if (effect.end.outcome != StepOutcome::kSucceeded) return begin_waiting_calls();
    const StepPath answer = effect.began.path.answer();
    for (auto next = queued_.upper_bound(answer); next != queued_.end() && next->first.is_within(answer);) {
      const StepPath path = next->first;
      begin_again(std::move(queued_.extract(next).mapped()));
      if (path.answer() == answer && queued_.contains(path)) return;  // So are those after it.
      next = queued_.upper_bound(path);
    }
  }

  void open_root() {
    const AgentDef& agent = task_->dag().agents.at(work_.agent);
    if (!discover_tools(*decision_, *task_, agent)) return;
    root_ = open(agent, task_->steps->inputs()->prompt, {});
    if (root_) drive(*root_);
    follow_inner_agents();
  }

  std::unique_ptr<Conversation> open(const AgentDef& agent, std::string prompt, const StepPath& path) {
    const Toolbox& tools = toolboxes_.try_emplace(&agent, *task_, agent).first->second;
    auto transcript = open_transcript(decision_->run, *task_, tools, agent.model, std::move(prompt));
    if (!transcript) {
      fail(permanent(transcript.error()));
      return nullptr;
    }
    if (path.is_task()) (*transcript)->turns = work_.history;
    return std::make_unique<Conversation>(tools, *transcript, path);
  }

  // Takes the conversation as far as it can go, and then each of its callers that this completes.
  void drive(Conversation& first) {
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
        conversation.take_final_answer(&conversation == root_.get() &&
                                       task_->def->output == OutputFormat::kNone);
      } else if (!complete_calls(conversation)) {
        return false;
      }
      if (!conversation.ending) conversation.next_turn();
    }
    return accept_ending(conversation);
  }

  bool complete_calls(Conversation& conversation) {
    if (conversation.turn.results.empty()) make_calls(conversation);
    if (conversation.missing_results > 0) return false;
    const Result<void> applied = conversation.apply_stop_rule(TaskScope::of_inputs(decision_->run, *task_));
    if (!applied) fail(permanent(applied.error()));
    return static_cast<bool>(applied);
  }

  // Returns whether the answer was in the journal, whichever model gave it.
  bool ask_model(Conversation& conversation) {
    std::shared_ptr<const Transcript> transcript = conversation.models.current();
    StepRequest request{.step = {.path = conversation.path,
                                 .agent = conversation.agent.name,
                                 .name = transcript->model->id,
                                 .fingerprint = conversation.fingerprint.next(),
                                 .details = ModelStep{.fallback = conversation.models.mark()}}};
    const Admission admission = begin_steps(*decision_, *task_, token_, {&request, 1}).front();
    if (admission.step == kNoStep) return false;
    const Step& step = task_->steps->step(admission.step);
    conversation.answer_step = step.number;
    conversation.answered_by = step.began.as<ModelStep>()->fallback;
    conversation.turn.answer = step.end.answer;
    if (admission.verdict == Admit::kReplay) return true;
    awaited_[step.number] = {&conversation};
    task_->attempt->calls.emplace(step.number, StepKind::kModel);
    decision_->effects.push_back({task_->number, step.number, ModelCall{std::move(transcript)}});
    return false;
  }

  bool guard(Conversation& conversation, const GuardedText& subject) {
    StepNumber judging = kNoStep;
    const Guarded guarded = check_guardrails(*decision_, *task_, subject, judging);
    if (guarded == Guarded::kJudging) awaited_[judging] = {&conversation};
    if (guarded == Guarded::kPending) guarded_.push_back(&conversation);
    return guarded == Guarded::kPassed;
  }

  bool guard_input(Conversation& conversation) {
    const StepPath turn = conversation.path.caller().input_turn();
    const std::string_view input = conversation.input;
    conversation.input_passed =
        guard(conversation, {conversation.agent, GuardStage::kInput, turn, 0, input, input});
    return conversation.input_passed;
  }

  bool accept_ending(Conversation& conversation) {
    std::optional<Json> value = value_of_ending(*decision_, *task_, conversation);
    const std::string& text = conversation.ending->end.result->content;
    const auto calls = static_cast<std::uint32_t>(conversation.turn.answer->calls.size());
    if (!value || !guard(conversation, {conversation.agent, GuardStage::kOutput, conversation.path, calls,
                                        conversation.input, text, &*value})) {
      return false;
    }
    if (&conversation != root_.get()) return true;
    const bool is_typed = conversation.agent.output_schema && task_->def->output != OutputFormat::kNone;
    task_->attempt->output.emplace(is_typed ? *std::move(value) : *read_output(*task_, text));
    return true;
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
    const StepPath path = slot.path();
    PlannedCall plan = plan_as_approved(*decision_, *task_, [&](const ToolResult* edit) {
      if (edit == nullptr) return plan_call(decision_->run, *task_, conversation.tools, call, path);
      return plan_call(decision_->run, *task_, conversation.tools, {call.id, call.name, edit->content}, path);
    });
    slot.edit = plan.request.edit;
    return plan;
  }

  void begin_calls(std::span<CallSlot> slots) {
    std::vector<PlannedCall> plans;
    std::vector<StepRequest> requests;
    for (CallSlot& slot : slots) {
      plans.push_back(plan_slot(slot));
      if (plans.back().masked) return fail_for_masked_text(*slot.conversation, *plans.back().masked);
      requests.push_back(std::move(plans.back().request));
    }
    if (!look_up_keys(decision_->run, *task_, requests)) {
      awaiting_lookup_.emplace_back(slots.begin(), slots.end());
      return;
    }
    const std::vector<Admission> admissions = begin_steps(*decision_, *task_, token_, requests);
    // Inner agents come last: one of them may stop the attempt, and must find every call to stop.
    for (const bool inner : {false, true}) {
      for (std::size_t i = 0; i < slots.size(); ++i) {
        if ((plans[i].inner != nullptr) == inner) perform(slots[i], plans[i], admissions[i]);
      }
    }
  }

  // No call of the answer runs. If the model wrote the masked text, another attempt asks it again.
  void fail_for_masked_text(const Conversation& conversation, Failure failure) {
    if (failure.cause == FailureClass::kModelAtFault)
      withdraw_invalid_answer(*decision_, *task_, conversation.answer_step);
    fail(std::move(failure));
  }

  void perform(const CallSlot& slot, PlannedCall& plan, const Admission& admission) {
    if (admission.step == kNoStep) {
      (admission.verdict == Admit::kAwaitTurn ? queued_ : held_).emplace(slot.path(), slot);
    } else if (admission.verdict == Admit::kReplay) {
      const Step& replayed = task_->steps->step(admission.step);
      fill(slot, {replayed.end.result, replayed.began.kind() == StepKind::kApproval});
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
      (awaited_[admission.step] = slot).tool = plan.tool;
      send_tool_call(*decision_, *task_, admission.step,
                     {.target = *plan.target,
                      .folder = plan.tool->def->folder,
                      .timeout = plan.tool->def->timeout,
                      .delay = slot.delay,
                      .mcp = std::move(plan.mcp)});
    }
  }

  bool take_reply(const CallSlot& slot, StepNumber step, ModelReply& reply) {
    reply.usage = priced(reply.usage, *slot.conversation->models.current()->model);
    if (auto* failure = std::get_if<Failure>(&reply.outcome)) {
      finish({.step = step, .outcome = StepOutcome::kFailed, .failure = *failure, .usage = reply.usage});
      Conversation& conversation = *slot.conversation;
      auto last =
          conversation.models.fall_back(decision_->run, *task_, conversation.tools, std::move(*failure));
      if (last) fail(*last);
      return !last;
    }
    auto answer = std::make_shared<Answer>(std::get<Answer>(std::move(reply.outcome)));
    judge_answer(*answer, *slot.conversation->models.current());
    finish({.step = step, .outcome = StepOutcome::kSucceeded, .answer = answer, .usage = reply.usage});
    slot.conversation->turn.answer = std::move(answer);
    return true;
  }

  bool take_reply(const CallSlot& slot, StepNumber step, ToolReply& reply) {
    if (task_->steps->step(step).began.stage()) return finish_guardrail(*decision_, *task_, step, reply);
    const ToolDef& tool = *slot.tool->def;
    StepFinished reported = end_of_call(*task_, step, reply, tool.on_error == OnError::kFail);
    std::optional<KeptError> kept;
    if (agent_keeps_error(*task_, reported, reply.delivery, tool.on_error))
      kept = KeptError{error_result(reply)};
    finish_step(*decision_, *task_, token_, std::move(reported), std::move(kept));
    const StepFinished& end = task_->steps->step(step).end;
    if (end.result) {
      fill(slot, {end.result});
      return true;
    }
    Failure failure = *end.failure;
    if (const auto delay = resend_delay(*task_, task_->steps->step(step), slot.resends)) {
      CallSlot again{slot.conversation, slot.index, slot.resends + 1, *delay};
      begin_calls({&again, 1});
      return false;
    }
    if (end.outcome == StepOutcome::kFailed && reply.delivery != Delivery::kUnknown)
      failure.type = errors::kToolFailed;
    failure.message =
        fmt::format("{}: {}", call_label(tool.name, slot.conversation->agent.name), failure.message);
    fail(std::move(failure));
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
    if (task_->attempt->stop_cause == AttemptStop::kSuspension && failure.cause == FailureClass::kTransient)
      return;
    fail_attempt(*decision_, *task_, std::move(failure));
  }

  const AgentWork& work_;
  AttemptToken token_;
  std::map<const AgentDef*, Toolbox> toolboxes_;
  std::unique_ptr<Conversation> root_;
  std::map<StepNumber, CallSlot> awaited_;
  std::map<StepPath, CallSlot> held_;    // For a person or a key.
  std::map<StepPath, CallSlot> queued_;  // Behind earlier effects.
  std::vector<std::vector<CallSlot>> awaiting_lookup_;
  std::vector<Conversation*> guarded_;  // Held by a guardrail.
  // Those of the input that is being handled.
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const AgentWork& work) { return std::make_unique<AgentWorker>(work); }

}  // namespace perdure
