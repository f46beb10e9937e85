// The built-in agent loop: it takes each conversation from turn to turn, and leaves its answers' calls to
// answer_calls.hpp. It keeps nothing that replay cannot build again.

#include "engine/replay/limits.hpp"
#include "engine/state/task_scope.hpp"
#include "engine/workers/answer_calls.hpp"
#include "engine/workers/attachments.hpp"
#include "engine/workers/compactor.hpp"
#include "engine/workers/discovery.hpp"
#include "engine/workers/ending.hpp"
#include "engine/workers/final_answer.hpp"
#include "engine/workers/guardrails.hpp"
#include "engine/workers/messages.hpp"
#include "engine/workers/transcript.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

std::string history_of(const Conversation& conversation) {
  return conversation.session != nullptr ? conversation.session->digest : "";
}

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
    if (inputs != nullptr && has_its_turn()) open_root();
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
    if (task.steps->step(step).began.kind() == StepKind::kAttachment) {
      const auto read = finish_attachment(decision, task, step, std::get<ToolReply>(reply));
      read ? open_root() : fail(read.error());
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

  // Whoever starts a task that has its session gives it the history. A fork takes no turn there.
  bool has_its_turn() {
    if (!work_.session) return true;
    Result<std::string> key = session_key_of(decision_->run, *task_);
    if (!key) {
      fail(permanent(key.error()));
      return false;
    }
    session_key_ = *std::move(key);
    if (task_->attempt->session || decision_->run.origin.fork) return true;
    if (!task_->waits_for(WaitKind::kSession))
      decision_->record(
          *task_, SessionRequested{session_key_, static_cast<StepNumber>(task_->steps->steps().size())});
    return false;
  }

  void open_root() {
    const AgentDef& agent = task_->dag().agents.at(work_.agent);
    if (!read_attachments(*decision_, *task_, work_) || !discover_tools(*decision_, *task_, agent)) return;
    root_ = open(agent, prompt_with_attachments(*task_->steps), {});
    if (const SessionHistory* history = root_ ? task_->attempt->session.get() : nullptr) {
      root_->go_on_from(*history);
      Compactor(*decision_, *task_, *root_).go_on_from(*history);
    }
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
    if (!path.is_task()) return std::make_unique<Conversation>(tools, *transcript, path);
    (*transcript)->turns = work_.history;
    return std::make_unique<Conversation>(tools, *transcript, path, session_key_);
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
        if (has_message_after_answer(*task_, conversation)) conversation.ending.reset();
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
    const Compactor compactor(*decision_, *task_, conversation);
    const auto ask_for_turn = [&](bool only_replays) {
      return ask(conversation, conversation.models,
                 {.step = {.path = conversation.path,
                           .fingerprint = conversation.fingerprint.next(),
                           .details = ModelStep{.told = conversation.heard_in_turn}},
                  .only_replays = only_replays});
    };
    const bool has_news = hear_recorded_messages(*task_, conversation);
    if (!follow_compactions(conversation, compactor)) return false;
    // An answer that is recorded needs neither room nor news, so those are only for one that is not.
    Admission admission = ask_for_turn(has_news || compactor.is_nearly_full());
    if (admission.verdict == Admit::kLater) {
      hear_all_messages(*task_, conversation);
      if (compactor.is_nearly_full() && !went_well(compactor.compact(CompactionCause::kMaxTokens)))
        return false;
      if (!follow_compactions(conversation, compactor)) return false;
      admission = ask_for_turn(false);
    }
    if (admission.step == kNoStep) return false;
    const Step& step = task_->steps->step(admission.step);
    conversation.answer_step = step.number;
    const ModelStep& request = *step.began.as<ModelStep>();
    // Signed reasoning holds only after the very turns that it followed.
    conversation.answered_by =
        request.history == history_of(conversation) ? request.fallback : "another history";
    conversation.turn.answer = step.end.answer;
    if (admission.verdict == Admit::kReplay) compactor.note_answer(step);
    return admission.verdict == Admit::kReplay;
  }

  // Returns whether the turn's compactions all hold, with their summaries.
  bool follow_compactions(Conversation& conversation, const Compactor& compactor) {
    while (true) {
      if (PendingSummary* summary = conversation.pending_summary()) {
        const Admission admission =
            ask(conversation, summary->models,
                {.step = {.path = compactor.next_path(), .fingerprint = compactor.summary_fingerprint()}});
        if (admission.verdict != Admit::kReplay) return false;
        compactor.take_summary(*task_->steps->step(admission.step).end.answer);
      }
      const Result<bool> replayed = compactor.replay_next();
      if (!went_well(replayed) || !*replayed) return static_cast<bool>(replayed);
    }
  }

  // The request has its path and fingerprint.
  Admission ask(Conversation& conversation, ModelChain& models, StepRequest request) {
    std::shared_ptr<const Transcript> transcript = models.current();
    request.step.agent = conversation.agent.name;
    request.step.name = transcript->model->id;
    auto& details = std::get<ModelStep>(request.step.details);
    details.fallback = models.mark();
    details.summarizes = transcript->asks_for_summary;
    details.history = history_of(conversation);
    request.transcript = transcript.get();
    const Admission admission = begin_steps(*decision_, *task_, token_, {&request, 1}).front();
    if (admission.verdict != Admit::kGo) return admission;
    awaited_[admission.step] = &conversation;
    task_->attempt->calls.emplace(admission.step, StepKind::kModel);
    const bool shows_text = !transcript->asks_for_summary && !conversation.is_guarded();
    decision_->effects.push_back(
        {task_->number, admission.step, ModelCall{std::move(transcript), shows_text}});
    return admission;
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

  // Here and below, true means that the conversation can go on.
  bool take_answer(Conversation& conversation, StepNumber step, ModelReply& reply) {
    const PendingSummary* const summary = conversation.pending_summary();
    ModelChain& models = conversation.asked_models();
    reply.usage = priced(reply.usage, *models.current()->model);
    if (const auto* given = std::get_if<Answer>(&reply.outcome);
        given != nullptr && summary != nullptr && summary_in(*given).empty()) {
      reply.outcome = Failure{FailureClass::kModelAtFault, errors::kModelResponse, "the model wrote none"};
    }
    if (auto* failure = std::get_if<Failure>(&reply.outcome)) {
      finish({.step = step, .outcome = StepOutcome::kFailed, .failure = *failure, .usage = reply.usage});
      return take_failure(conversation, std::move(*failure), reply.usage.model_calls > 0);
    }
    auto answer = std::make_shared<Answer>(std::get<Answer>(std::move(reply.outcome)));
    if (summary == nullptr) judge_answer(*answer, *models.current());
    finish({.step = step, .outcome = StepOutcome::kSucceeded, .answer = answer, .usage = reply.usage});
    const Compactor compactor(*decision_, *task_, conversation);
    if (summary != nullptr) {
      compactor.take_summary(*answer);
    } else {
      compactor.note_answer(task_->steps->step(step));
      conversation.turn.answer = std::move(answer);
    }
    return true;
  }

  bool take_failure(Conversation& conversation, Failure failure, bool was_paid_for) {
    const Compactor compactor(*decision_, *task_, conversation);
    const PendingSummary* const summary = conversation.pending_summary();
    ModelChain& models = conversation.asked_models();
    if (failure.type == errors::kBudgetSpent) {
      fail(std::move(failure));
      return false;
    }
    const bool is_too_long = failure.type == errors::kModelContext;
    Result<bool> is_shorter = false;
    if (summary != nullptr) {
      if (is_too_long || failure.type == errors::kModelTruncated)
        is_shorter = compactor.shorten_summary(was_paid_for);
      failure.message = "when asked for a summary of the conversation, " + failure.message;
    } else if (is_too_long && (models.mark().empty() || conversation.compaction_steps == 0)) {
      // A compaction holds for every model, so a stand-in with a small window gets only one a turn.
      is_shorter = compactor.compact(CompactionCause::kRefusal);
      failure.message +=
          ". No more of the conversation can be left out; shorten the prompt, the instructions or "
          "the tools, or lower the model's limit on an answer";
    }
    if (!went_well(is_shorter) || *is_shorter) return static_cast<bool>(is_shorter);
    // The next attempt meets the same refusal, and may then compact.
    if (is_too_long && (task_->attempt->is_stopping() || decision_->run.stop)) return false;
    const std::optional<Failure> last = models.fall_back(decision_->run, *task_, std::move(failure));
    if (last) fail(*last);
    return !last;
  }

  bool went_well(const Result<bool>& result) {
    if (!result) fail(permanent(result.error()));
    return static_cast<bool>(result);
  }

  void answer_caller(const Conversation& inner) {
    finish({.step = inner.caller_step, .outcome = StepOutcome::kSucceeded});
    inner.caller.fill(inner.ending->end);
  }

  void finish(StepFinished end) { finish_step(*decision_, *task_, token_, std::move(end)); }

  void fail(Failure failure) { fail_unless_suspending(*decision_, *task_, std::move(failure)); }

  const AgentWork& work_;
  AttemptToken token_;
  std::string session_key_;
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
