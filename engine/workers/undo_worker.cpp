// The undo task: it settles what is in doubt, and then takes the run's effects back one by one. Like any
// worker it keeps nothing, and finds its place again from the ledgers. engine/replay/undoing.hpp has the
// rules.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "engine/base/text.hpp"
#include "engine/replay/approval.hpp"
#include "engine/replay/checks.hpp"
#include "engine/replay/fingerprint.hpp"
#include "engine/replay/proof.hpp"
#include "engine/replay/stopping.hpp"
#include "engine/replay/undoing.hpp"
#include "engine/replay/waits.hpp"
#include "engine/workers/planned_call.hpp"
#include "engine/workers/remedy_calls.hpp"
#include "engine/workers/work.hpp"
#include "engine/workers/workers.hpp"

namespace perdure {
namespace {

// The last number of a step's path. The question about a failed undo is at kAfterFailure plus that step's
// number.
constexpr std::uint32_t kTheUndo = 1;
constexpr std::uint32_t kWhetherItRan = 2;
constexpr std::uint32_t kWithoutUndo = 3;
constexpr std::uint32_t kAboutReuse = 4;
constexpr std::uint32_t kAfterFailure = 4;

constexpr unsigned kSendsOfAnUndo = 3;  // That provably did nothing, before a person is asked.

constexpr auto kMeaningsOfChoices =
    names("if it did", "if it did not", "to undo it all the same", "to send the undo again",
          "to let it stand and undo the earlier effects", "if you have taken it back yourself",
          "to undo nothing more");

std::string label_of(const RunEffect& effect) {
  if (effect.entry == nullptr || effect.call().began.agent.empty())
    return fmt::format("task {}", effect.task->id);
  return fmt::format("{} in step {} of task {}", effect.call().began.name, effect.entry->first,
                     effect.task->id);
}

// The undo of an external step may fail and print the replies that it `saw`, as a step reports them. Its exit
// code has said that it may have acted, so they can only add doubt.
bool has_seen_doubt(std::string_view output) {
  const Json report = value_in(output);
  const Json* saw = json_member(report, "saw");
  if (saw == nullptr || !saw->is_array()) return false;
  return std::ranges::any_of(saw->get_array(), [](const Json& seen) {
    const Json* status = json_member(seen, "http_status");
    const Json* retry_after = json_member(seen, "retry_after");
    const Json* code = json_member(seen, "rpc_code");
    if (code != nullptr && code->is_int64())
      return delivery_of_rpc_error(code->get_int64()) == Delivery::kUnknown;
    return status != nullptr && status->is_int64() &&
           delivery_of_status(static_cast<int>(status->get_int64()),
                              retry_after != nullptr && *retry_after == true) == Delivery::kUnknown;
  });
}

class UndoWorker final : public Worker {
 public:
  void start(Decision& decision, Task& task) override {
    withdraw_earlier_undo_answers(decision, task);
    reuses_ = reuses_within(decision.run);
    advance(decision, task);
  }

  void on_reply(Decision& decision, Task& task, StepNumber step,
                std::variant<ModelReply, ToolReply> any) override {
    auto& reply = std::get<ToolReply>(any);
    if (reply.delivery == Delivery::kErrored &&
        undone_call(decision.run, task.steps->step(step).began).began.external &&
        has_seen_doubt(reply.output))
      reply.delivery = Delivery::kUnknown;
    finish_step(decision, task, {task.attempts}, end_of_call(task, step, reply, errors_are_proof_));
    if (task.steps->step(step).end.outcome != StepOutcome::kUnknown) advance(decision, task);
  }

  void on_woken(Decision& decision, Task& task) override {
    // All that it could be waiting for now is the end of its sessions, and it is then to start again.
    if (task.attempt->calls.contains(kNoStep)) task.attempt->stop(AttemptStop::kInterrupt);
    if (task.attempt->calls.empty()) advance(decision, task);
  }

 private:
  Run& run() const { return decision_->run; }
  const StepLog& log() const { return *task_->steps; }
  bool is_of_this_request(const Step& step) const { return step.began.attempt >= run().undo->first_attempt; }
  void mark(const RunEffect& effect, EffectMark mark) { mark_effect(*decision_, effect, mark, reuses_); }

  // Here and below, true means that the effect is dealt with. Otherwise a call, a wait or a failure has
  // begun.
  void advance(Decision& decision, Task& task) {
    decision_ = &decision;
    task_ = &task;
    if (const TaskNumber only = run().undo->request.task; std::exchange(only_, only) != only) {
      effects_ = effects_to_undo(run(), only);
      settled_ = undone_ = 0;
    }
    take_successes();
    while (settled_ < effects_.size() && settle(effects_[settled_])) ++settled_;
    // Those that are still open have a person's attention already, and their answers wake this task.
    if (settled_ < effects_.size() || (undone_ == 0 && run().open_interrupts > task.open_interrupts().size()))
      return;
    while (undone_ < effects_.size() && undo(effects_[undone_])) ++undone_;
    if (undone_ == effects_.size()) task.attempt->output.emplace();
  }

  // Out of turn: a later request may have put other effects before them, and the undo may stop at one of
  // those.
  void take_successes() {
    for (const auto& [number, entry] : std::set(run().undo->under_way)) {
      Task& owner = run().task(number);
      const RunEffect effect{&owner, owner.steps->ledger().find(entry)};
      const Step* sent = undo_of(effect);
      if (sent != nullptr && sent->end.outcome == StepOutcome::kSucceeded) take_success(effect, *sent);
    }
  }

  const Step* undo_of(const RunEffect& effect) const {
    return log().current(undo_path(*effect.task, effect.entry->holder, kTheUndo), StepKind::kTool);
  }

  bool settle(const RunEffect& effect) {
    if (effect.entry == nullptr) return true;
    Task& owner = *effect.task;
    const Step& call = effect.call();
    if (effect.entry->role == WaitRole::kChild || !is_in_doubt(*owner.steps, call)) return true;
    const Remedies remedies = rules_of_call(run(), owner, call).remedies;
    std::string reason = call.end.failure ? call.end.failure->message : "";
    if (call.end.result) reason = abbreviate(call.end.result->content, 500);
    if (reason.empty()) reason = "its callback did not come";
    if (remedies.check && !try_check(owner, call, reason)) return false;
    if (remedies.is_kept || has_open_interrupt(run(), owner, call)) return true;
    const auto choice =
        ask(effect, kWhetherItRan, fmt::format("{} may or may not have run ({})", label_of(effect), reason),
            {UndoChoice::kRan, UndoChoice::kNotRan});
    if (choice) settle_call(*decision_, owner, call, choice == UndoChoice::kRan ? lost_result() : nullptr);
    return choice.has_value();
  }

  // Returns whether the check has been tried and could not tell. Then `reason` says so too.
  bool try_check(const Task& owner, const Step& call, std::string& reason) {
    for (const Step& step : std::views::reverse(log().steps())) {
      if (!is_of_this_request(step)) break;
      const auto* check = step.began.as<CheckStep>();
      if (check == nullptr || check->task != owner.number || check->step != call.number) continue;
      reason += "; its check could not tell, and last got: " + evidence_of(step);
      return true;
    }
    if (task_->attempt->is_stopping()) return false;
    begin_check(*decision_, *task_, owner, call, reason);
    return false;
  }

  bool undo(const RunEffect& effect) {
    if (effect.entry == nullptr)
      return ask_without_undo(effect, label_of(effect) + " was marked as done, so what it did is not known");
    if (!effect.entry->may_stand()) return true;
    const CallRules rules = rules_of_call(run(), *effect.task, effect.call());
    const bool is_child = effect.entry->role == WaitRole::kChild;
    const Step* sent = undo_of(effect);
    if (sent != nullptr && sent->end.outcome == StepOutcome::kSucceeded) return take_success(effect, *sent);
    if (sent != nullptr && !is_waiting(run(), *task_, *sent)) {
      if (const std::optional<bool> is_over = take_failure(effect, *sent)) return *is_over;
    }
    if (rules.remedies.is_kept) return keep_if_told(effect, UndoChoice::kKeep);
    if (!is_child && !rules.remedies.undo)
      return ask_without_undo(effect, label_of(effect) + " has no `undo`");
    if (const auto choice = mind_reuse(effect); choice != UndoChoice::kUndo)
      return keep_if_told(effect, choice);
    return is_child ? undo_child(effect) : send_undo(effect, rules);
  }

  // An effect that a person says is undone has been marked with their answer, and does not come here.
  bool keep_if_told(const RunEffect& effect, std::optional<UndoChoice> choice) {
    if (choice == UndoChoice::kKeep && effect.entry != nullptr) mark(effect, EffectMark::kKept);
    return choice.has_value();
  }

  bool ask_without_undo(const RunEffect& effect, const std::string& problem) {
    return keep_if_told(effect, ask(effect, kWithoutUndo, problem, {UndoChoice::kKeep, UndoChoice::kUndone}));
  }

  bool take_success(const RunEffect& effect, const Step& sent) {
    EffectMark outcome = EffectMark::kUndone;
    if (effect.entry->role == WaitRole::kChild) {
      const Json counts = value_in(sent.end.result->content.text());
      const auto has_none = [&](std::string_view name) {
        return json_member(counts, name) != nullptr && *json_member(counts, name) == 0;
      };
      if (!has_none("kept")) outcome = has_none("undone") ? EffectMark::kKept : EffectMark::kPartlyUndone;
      if (has_none("kept") && has_none("undone")) outcome = EffectMark::kStands;
    }
    mark(effect, outcome);
    return true;
  }

  // Nothing, if the undo is to be sent again.
  std::optional<bool> take_failure(const RunEffect& effect, const Step& sent) {
    const LedgerEntry& own = *log().ledger().find(sent.entry());
    if (own.in_doubt) {
      doubt_call(*decision_, *task_, sent, sent.end.failure ? sent.end.failure->message : "");
      return false;
    }
    std::string reason = sent.end.failure ? sent.end.failure->message : "it did not run";
    const bool is_child = effect.entry->role == WaitRole::kChild;
    if (!is_child && !own.may_stand()) {
      mark(effect, EffectMark::kStands);
      // One with no failure was cut off and has not landed, so it is sent as often as any other such call.
      const std::optional<Failure>& failure = sent.end.failure;
      const unsigned most = failure ? kSendsOfAnUndo : Limits::kCheckedResends + 1;
      if (!is_of_this_request(sent) || ((!failure || failure->retryable()) && sends_in_a_row(sent) < most))
        return std::nullopt;
    } else if (!is_child) {
      if (rules_of_call(run(), *task_, sent).remedies.check && !try_check(*task_, sent, reason)) return false;
      reason += ". It may have acted first";
    }
    // What stands of a child is for its own undo to say, and that may have taken some of it back.
    std::vector<UndoChoice> choices{UndoChoice::kRetry, UndoChoice::kKeep};
    if (!is_child) choices.push_back(UndoChoice::kUndone);
    const auto choice =
        ask(effect, kAfterFailure + sent.number,
            fmt::format("The undo of {} failed: {}", label_of(effect), reason), std::move(choices));
    if (is_child && choice == UndoChoice::kKeep) {
      mark(effect, EffectMark::kPartlyUndone);
      return true;
    }
    if (choice != UndoChoice::kRetry) return keep_if_told(effect, choice);
    if (is_child) withdraw_failed_undo(*decision_, *task_, sent);
    return std::nullopt;
  }

  // Up to this one, and since a person was last asked.
  unsigned sends_in_a_row(const Step& sent) const {
    unsigned sends = 0;
    for (StepNumber number = sent.number; number > 0; --number) {
      const Step& step = log().step(number);
      if (step.began.path != sent.began.path || !is_of_this_request(step)) break;
      if (step.began.kind() == StepKind::kTool) ++sends;
    }
    return sends;
  }

  // The key stays locked until the undo's intent is on disk, so no run can reuse the result in between.
  std::optional<UndoChoice> mind_reuse(const RunEffect& effect) {
    const StepBegan& call = effect.call().began;
    if (call.key().empty() || effect.entry->is_being_undone) return UndoChoice::kUndo;
    if (task_->attempt->is_stopping()) return std::nullopt;
    const CallIdentity identity = identity_of(call);
    if (!run().keys->look_up(run(), *task_, identity)) {
      task_->attempt->wait_for_key(KeyWait::kLookup);
      return std::nullopt;
    }
    const Result<std::string> user = other_user_of(run(), *task_, effect);
    if (user && user->empty()) return UndoChoice::kUndo;
    if (user) {
      return ask(effect, kAboutReuse,
                 fmt::format(
                     "Run {} has reused the result of {}, by its key, and would go on with it as if it stood",
                     *user, label_of(effect)),
                 {UndoChoice::kUndo, UndoChoice::kKeep});
    }
    if (user.error().type == errors::kStoreBusy) {
      task_->attempt->wait_for_key(KeyWait::kOtherCall);
      run().keys->wake_after(run(), *task_, identity, {});
    } else {
      fail_attempt(*decision_, *task_, permanent(user.error()));
    }
    return std::nullopt;
  }

  bool send_undo(const RunEffect& effect, const CallRules& rules) {
    const UndoDef& undo = *rules.remedies.undo;
    const RemedyScope scope(run(), *effect.task, effect.call(), rules);
    Result<ToolCall> call = scope.plan(undo.action);
    if (!call) {
      return ask_without_undo(
          effect, fmt::format("The undo of {} cannot be made: {}", label_of(effect), call.error().message));
    }
    StepRequest request = request_about(effect, kTheUndo);
    request.step.as<ToolStep>()->given->get_object()["undo"] = show(*call);
    request.destination = [&call] { return fingerprint_of_arguments(show(*call)).front().digest; };
    request.needs_approval = approval_reason(undo.approval, scope);
    review_approval(*decision_, *task_, request);
    const Step* before = log().current(request.step.path, StepKind::kTool);
    // A crash in the delay leaves its outcome unknown, so there is none where a check has waited already.
    if (before != nullptr && before->end.failure && is_of_this_request(*before) &&
        before->number == log().steps().size()) {
      call->delay =
          std::clamp<Duration>(before->end.failure->retry_after,
                               std::chrono::seconds(sends_in_a_row(*before)), std::chrono::minutes(1));
    }
    const Admission admission = begin(request);
    if (admission.verdict == Admit::kReplay) stop(effect, "rejected its undo");
    if (admission.verdict != Admit::kGo) return false;
    mark(effect, EffectMark::kUndoing);
    errors_are_proof_ = undo.errors_are_proof;
    send_tool_call(*decision_, *task_, admission.step, *std::move(call));
    return false;
  }

  bool undo_child(const RunEffect& effect) {
    const Step& first = effect.task->steps->step(effect.entry->first);
    StepRequest request = request_about(effect, kTheUndo);
    make_waiting(request, {ChildWait{.dag = first.began.wait()->as<ChildWait>()->dag,
                                     .undoes = child_id_of(run(), *effect.task, first)}});
    if (begin(request).verdict == Admit::kAwaitEvent) mark(effect, EffectMark::kUndoing);
    return false;
  }

  // Nothing while the question is open, or if the answer is to stop.
  std::optional<UndoChoice> ask(const RunEffect& effect, std::uint32_t position, const std::string& problem,
                                std::vector<UndoChoice> choices) {
    choices.push_back(UndoChoice::kStop);
    JsonArray words;
    std::vector<std::string> meanings;
    for (const UndoChoice choice : choices) {
      words.emplace_back(name_of(choice));
      meanings.push_back(
          fmt::format("\"{}\" {}", name_of(choice), kMeaningsOfChoices.at(static_cast<std::size_t>(choice))));
    }
    StepRequest request = request_about(effect, position);
    make_waiting(request, {QuestionWait{fmt::format("{}. Answer {}.", problem, fmt::join(meanings, ", ")),
                                        JsonObject{{"type", "string"}, {"enum", std::move(words)}}}});
    const Admission admission = begin(request);
    if (admission.verdict != Admit::kReplay) return std::nullopt;
    const auto choice = choice_in(log().step(admission.step));
    if (choice && choice != UndoChoice::kStop) return choice;
    stop(effect, "chose to stop");
    return std::nullopt;
  }

  void stop(const RunEffect& effect, std::string_view why) {
    fail_attempt(
        *decision_, *task_,
        permanent({errors::kUndoStopped,
                   fmt::format("at {}, a person {}. The earlier effects stand; `perdure undo {}` goes on",
                               label_of(effect), why, run().id)}));
  }

  static StepRequest request_about(const RunEffect& effect, std::uint32_t position) {
    const Step* call = effect.entry != nullptr ? &effect.call() : nullptr;
    JsonObject about{{"task", effect.task->id}};
    if (call != nullptr) about["step"] = effect.entry->first;
    StepRequest request{{.path = undo_path(*effect.task, call != nullptr ? call->number : kNoStep, position),
                         .agent = "undo",
                         .name = call != nullptr ? call->began.name : effect.task->def->id,
                         .fingerprint = fingerprint_of_arguments(about)}};
    if (call != nullptr) about["args"] = effect.task->steps->arguments_of(*call);
    request.step.details = ToolStep{.server = std::string(call != nullptr ? call->began.server() : ""),
                                    .effect = ToolEffect::kOnce,
                                    .given = Json(std::move(about))};
    return request;
  }

  Admission begin(StepRequest& request) {
    return begin_steps(*decision_, *task_, {task_->attempts}, {&request, 1}).front();
  }

  std::optional<TaskNumber> only_;
  std::vector<RunEffect> effects_;
  std::size_t settled_ = 0;
  std::size_t undone_ = 0;
  Reuses reuses_;
  bool errors_are_proof_ = false;  // Of the undo that is under way.
  // Those of the input that is being handled.
  Decision* decision_ = nullptr;
  Task* task_ = nullptr;
};

}  // namespace

std::unique_ptr<Worker> make_worker(const UndoWork& /*work*/) { return std::make_unique<UndoWorker>(); }

}  // namespace perdure
