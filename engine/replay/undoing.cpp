#include "engine/replay/undoing.hpp"

#include <algorithm>
#include <tuple>

#include "engine/replay/call_rules.hpp"
#include "engine/replay/keys.hpp"
#include "engine/replay/supersede.hpp"

namespace perdure {
namespace {

// A person may have done its work by hand.
bool was_marked_as_done(const Task& task) {
  if (!task.marked || task.state() != TaskState::kSuccess || (task.is_group() && !task.instances.empty()))
    return false;
  const auto* call = std::get_if<CallWork>(&task.def->work);
  if (call != nullptr) return call->effect != ToolEffect::kRead && !call->remedies.is_kept;
  const auto* waits = std::get_if<WaitWork>(&task.def->work);
  return waits != nullptr ? waits->wait.acts() : std::holds_alternative<AgentWork>(task.def->work);
}

bool encloses(const Step& outer, const Step& call) {
  const bool can_have_steps = outer.began.external || outer.began.agent.empty();
  return call.began.external && outer.began.kind() == StepKind::kTool && can_have_steps && outer.replays() &&
         outer.number < call.number && outer.finished_after >= call.number;
}

void withdraw_result(Decision& decision, Task& task, const Step& call) {
  if (call.superseded) return;
  const StepLog& log = *task.steps;
  std::vector<StepNumber> steps;
  const auto add = [&](const Step& step) {
    steps.push_back(step.number);
    if (const Step* approval = log.current(step.began.path, StepKind::kApproval))
      steps.push_back(approval->number);
  };
  add(call);
  for (StepNumber number = 1; call.began.external && number < call.number; ++number) {
    const Step& outer = log.step(number);
    if (!encloses(outer, call)) continue;
    add(outer);
    const LedgerEntry* entry = log.ledger().find(outer.entry());
    if (entry != nullptr && entry->state == EffectState::kDone && entry->role == WaitRole::kNone)
      decision.record(task, EffectMarked{entry->first, EffectMark::kPartlyUndone});
  }
  supersede(decision, task, std::move(steps), SupersedeCause::kUndone);
  void_task(decision, task);
}

}  // namespace

std::optional<UndoChoice> choice_in(const Step& question) {
  if (!question.end.result) return std::nullopt;
  return from_name<UndoChoice>(json_to_text(*parse_json(question.end.result->content.text())));
}

void void_task(Decision& decision, Task& task, bool has_stale_inputs) {
  // One that waits to take its former ending again has lost that too.
  const bool has_succeeded = task.state() == TaskState::kSuccess || task.deferred_at;
  const bool has_run =
      has_succeeded || task.state() == TaskState::kFailed || task.state() == TaskState::kCancelled;
  if ((task.is_voided && !has_stale_inputs) || task.removed || !has_run) return;
  decision.record(task, TaskVoided{has_stale_inputs});
  // The error of one that was cancelled would give advice that no longer holds.
  if (has_succeeded || (task.state() == TaskState::kCancelled && task.failure))
    decision.record(
        task, TaskEnded{.state = TaskState::kCancelled, .reason = "it was undone", .usage = task.usage});
  if (task.parent != nullptr) void_task(decision, *task.parent);
}

std::vector<RunEffect> effects_to_undo(Run& run, TaskNumber only) {
  // The clock may stand still between two calls, but the order of their tasks and steps does not.
  using Moment = std::tuple<Timestamp, RunClock, TaskNumber, StepNumber>;
  std::vector<std::pair<Moment, RunEffect>> found;
  for (Task& task : run.tasks) {
    const bool is_taken =
        only == kWholeRun || task.number == only || (task.parent != nullptr && task.parent->number == only);
    if (is_taken && was_marked_as_done(task))
      found.emplace_back(Moment(*task.ended_at, kLatest, task.number, kNoStep), RunEffect{&task});
    if (!is_taken || task.attempts == 0 || task.is_undo()) continue;
    for (const auto& each : task.steps->ledger().entries()) {
      const LedgerEntry& entry = each.second;
      if (!entry.may_stand() || entry.role == WaitRole::kPassing || entry.role == WaitRole::kSignal) continue;
      // A clear asks a child run for its result again, but what came after it still rests on the first one.
      const bool keeps_place = entry.role == WaitRole::kChild && entry.first_result != kNoStep;
      const Step& send = keeps_place ? task.steps->step(entry.first_result) : task.steps->last_send(entry);
      Timestamp ended = entry.role == WaitRole::kChild ? send.finished_at : send.first_finished_at;
      if (entry.state == EffectState::kInFlight) ended = Timestamp::max();
      found.emplace_back(Moment(ended, task.inputs_at.value_or(0), task.number, send.number),
                         RunEffect{&task, &entry});
    }
  }
  std::ranges::sort(found, std::greater(), [](const auto& each) { return each.first; });
  std::vector<RunEffect> effects;
  effects.reserve(found.size());
  for (const auto& each : found) effects.push_back(each.second);
  return effects;
}

Reuses reuses_within(Run& run) {
  Reuses reuses;
  for (Task& task : run.tasks) {
    if (task.attempts == 0) continue;
    for (const Step& step : task.steps->steps()) {
      const auto* call = step.began.as<ToolStep>();
      if (call != nullptr && call->reused && call->continues == kNoStep && call->origin &&
          call->origin->run_id == run.id)
        reuses.emplace(EffectAddress(call->origin->task, call->origin->step), std::pair(&task, step.number));
    }
  }
  return reuses;
}

Result<std::string> other_user_of(const Run& run, const Task& task, const RunEffect& effect) {
  const StepBegan& call = effect.call().began;
  if (call.key().empty()) return std::string();
  PERDURE_ASSIGN(const std::vector<KeyedCall> calls, run.keys->calls_with_key(run, task, identity_of(call)));
  const CallOrigin own{run.id, effect.task->number, effect.task->id, effect.entry->first};
  for (const KeyedCall& each : calls) {
    if (each.origin.run_id.empty())
      return Error{errors::kStoreBusy, "another process is using the call's key"};
    if (each.origin == own) return each.reused_by;
  }
  return std::string();
}

void mark_effect(Decision& decision, const RunEffect& effect, EffectMark mark, const Reuses& reuses) {
  Task& task = *effect.task;
  const EffectAddress address(task.number, effect.entry->first);
  const auto& noted = decision.run.undo->effects;
  const auto known = noted.find(address);
  if (known != noted.end() && known->second.mark == mark) return;
  decision.record(task, EffectMarked{address.second, mark});
  decision.record(task, UndoNoted{address.second, effect.entry->latest_tool.text(), mark});
  if (mark != EffectMark::kUndone && mark != EffectMark::kPartlyUndone) return;
  withdraw_result(decision, task, effect.call());
  for (auto [at, end] = reuses.equal_range(address); at != end; ++at) {
    const auto& [user, step] = at->second;
    withdraw_result(decision, *user, user->steps->step(step));
  }
}

void mark_if_undone_by_hand(Decision& decision, const Step& question) {
  if (choice_in(question) != UndoChoice::kUndone) return;
  Run& run = decision.run;
  Task& task = run.task(undone_task(question.began));
  if (!is_about_a_call(question.began)) return void_task(decision, task);
  const LedgerEntry* entry = task.steps->ledger().find(undone_call(run, question.began).entry());
  mark_effect(decision, {&task, entry}, EffectMark::kUndone, reuses_within(run));
}

void withdraw_earlier_undo_answers(Decision& decision, Task& undo_task) {
  std::vector<StepNumber> steps;
  for (const auto& current : undo_task.steps->current_steps()) {
    const Step& step = undo_task.steps->step(current.second);
    if (step.began.attempt < decision.run.undo->first_attempt && step.began.effect() != ToolEffect::kOnce)
      steps.push_back(step.number);
  }
  supersede(decision, undo_task, std::move(steps), SupersedeCause::kCleared);
}

void withdraw_failed_undo(Decision& decision, Task& undo_task, const Step& undo) {
  supersede(decision, undo_task, {undo.number}, SupersedeCause::kCleared);
}

}  // namespace perdure
