// The built-in agent loop: it takes each conversation from turn to turn, and leaves its answers' calls to
// answer_calls.hpp. It keeps nothing that replay cannot build again.

#include "engine/replay/limits.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/answer_calls.hpp"
#include "engine/workers/discovery.hpp"
#include "engine/workers/ending.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

class AgentWorker final : public Worker, public AgentLoop {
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
    const auto asker = awaited_.extract(step);
    if (!asker) return calls_.on_reply(step, std::get<ToolReply>(reply));
    auto* answer = std::get_if<ModelReply>(&reply);
    const bool can_go_on = answer != nullptr
                               ? take_answer(*asker.mapped(), step, *answer)
                               : finish_guardrail(decision, task, step, std::get<ToolReply>(reply));
    if (!can_go_on) return;
    drive(*asker.mapped());
    calls_.follow_inner_agents();
  }

  void on_woken(Decision& decision, Task& task) override {
    enter(decision, task);
    const std::vector<Conversation*> guarded = std::exchange(guarded_, {});
    calls_.on_woken();
    for (Conversation* conversation : guarded) drive(*conversation);
    calls_.follow_inner_agents();
  }

 private:
  void enter(Decision& decision, Task& task) {
    decision_ = &decision;
    task_ = &task;
    calls_.enter(decision, task);
  }

  void open_root() {
    const AgentDef& agent = task_->dag().agents.at(work_.agent);
    if (!discover_tools(*decision_, *task_, agent)) return;
    root_ = open(agent, task_->steps->inputs()->prompt, {});
    if (root_) drive(*root_);
    calls_.follow_inner_agents();
  }

  std::unique_ptr<Conversation> open(const AgentDef& agent, MessageContent prompt, const StepPath& path) {
    const Toolbox& tools = toolboxes_.try_emplace(&agent, *task_, agent).first->second;
    auto transcript = open_transcript(decision_->run, *task_, tools, agent.model, std::move(prompt));
    if (!transcript) {
      fail(permanent(transcript.error()));
      return nullptr;
    }
    if (path.is_task()) (*transcript)->turns = work_.history;
    return std::make_unique<Conversation>(tools, *transcript, path);
  }

  void start_inner_agent(const CallSlot& slot, const AgentDef& agent, std::string input,
                         StepNumber step) override {
    auto inner = open(agent, std::move(input), task_->steps->step(step).began.path);
    if (!inner) return;
    inner->caller = slot;
    inner->caller_step = step;
    Conversation& called = *slot.conversation->inner.emplace_back(std::move(inner));
    if (advance(called)) answer_caller(called);
  }

  void drive(Conversation& first) override {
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
    if (conversation.turn.results.empty()) calls_.make(conversation);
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
                                 .details = ModelStep{.fallback = conversation.models.mark()}},
                        .transcript = transcript.get()};
    const Admission admission = begin_steps(*decision_, *task_, token_, {&request, 1}).front();
    if (admission.step == kNoStep) return false;
    const Step& step = task_->steps->step(admission.step);
    conversation.answer_step = step.number;
    conversation.answered_by = step.began.as<ModelStep>()->fallback;
    conversation.turn.answer = step.end.answer;
    if (admission.verdict == Admit::kReplay) return true;
    awaited_[step.number] = &conversation;
    task_->attempt->calls.emplace(step.number, StepKind::kModel);
    decision_->effects.push_back({task_->number, step.number, ModelCall{std::move(transcript)}});
    return false;
  }

  bool guard(Conversation& conversation, const GuardedText& subject) {
    StepNumber judging = kNoStep;
    const Guarded guarded = check_guardrails(*decision_, *task_, subject, judging);
    if (guarded == Guarded::kJudging) awaited_[judging] = &conversation;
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
    const std::string& text = conversation.ending->end.result->content.text();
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

  bool take_answer(Conversation& conversation, StepNumber step, ModelReply& reply) {
    reply.usage = priced(reply.usage, *conversation.models.current()->model);
    if (auto* failure = std::get_if<Failure>(&reply.outcome)) {
      finish({.step = step, .outcome = StepOutcome::kFailed, .failure = *failure, .usage = reply.usage});
      auto last =
          conversation.models.fall_back(decision_->run, *task_, conversation.tools, std::move(*failure));
      if (last) fail(*last);
      return !last;
    }
    auto answer = std::make_shared<Answer>(std::get<Answer>(std::move(reply.outcome)));
    judge_answer(*answer, *conversation.models.current());
    finish({.step = step, .outcome = StepOutcome::kSucceeded, .answer = answer, .usage = reply.usage});
    conversation.turn.answer = std::move(answer);
    return true;
  }

  void answer_caller(const Conversation& inner) {
    finish({.step = inner.caller_step, .outcome = StepOutcome::kSucceeded});
    inner.caller.fill(inner.ending->end);
  }

  void finish(StepFinished end) { finish_step(*decision_, *task_, token_, std::move(end)); }

  void fail(Failure failure) { fail_unless_suspending(*decision_, *task_, std::move(failure)); }

  const AgentWork& work_;
  AttemptToken token_;
  std::map<const AgentDef*, Toolbox> toolboxes_;
  std::unique_ptr<Conversation> root_;
  AnswerCalls calls_{*this};
  std::map<StepNumber, Conversation*> awaited_;  // For a model's answer, or a guardrail's verdict.
  std::vector<Conversation*> guarded_;           // Until a person answers a guardrail's request.
  // Those of the input that is being handled.
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const AgentWork& work) { return std::make_unique<AgentWorker>(work); }

}  // namespace perdure
