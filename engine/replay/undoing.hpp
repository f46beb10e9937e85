#pragma once

// A run is undone by a task of its own, so each undo is a `once` call in that task's ledger, with the
// approvals, checks and unknown outcomes of any other. This file has what an undo does to the call that it
// takes back.
//
// The call's entry is marked before its undo leaves, so that no other run reuses a result that may be gone.
// Once it is undone its step is superseded, with its approval, and the entry is in nobody's way: the same
// call is then a new one, with a new idempotency key. The answer that asked for it stays, and so do later
// steps, for as long as their requests are the same.
//
// Whatever would replay the call's result in its place is superseded too: the steps that reused it, and those
// that it was made within. Such a step that has acted itself needs approval to be made again.

#include <map>
#include <vector>

#include "engine/state/decision.hpp"

namespace perdure {

struct RunEffect {
  Task* task = nullptr;
  const LedgerEntry* entry = nullptr;  // Null for the work of a task that a person has marked as done.

  const Step& call() const { return task->steps->step(entry->holder); }
};

// What a person may answer to the undo task.
enum class UndoChoice : std::uint8_t { kRan, kNotRan, kUndo, kRetry, kKeep, kUndone, kStop };
constexpr auto names_of(UndoChoice) {
  return names("ran", "not_ran", "undo", "retry", "keep", "undone", "stop");
}
// Of a question that has ended. Nothing if it was declined or has expired.
std::optional<UndoChoice> choice_in(const Step& question);

// See TaskVoided. A task that has not run is left alone.
void void_task(Decision& decision, Task& task, bool has_stale_inputs = false);

// The steps of all tasks that have run must be loaded for what follows.

// The effects that stand or may, of the task with its instances or of the whole run, the latest first.
std::vector<RunEffect> effects_to_undo(Run& run, TaskNumber only);

// The steps that took a result by its key, by the entry that has it.
using Reuses = std::multimap<EffectAddress, std::pair<Task*, StepNumber>>;
Reuses reuses_within(Run& run);

// The id of another run that has reused the effect's result, or "". `task` must have looked its key up. It is
// an errors::kStoreBusy while another process has the key.
Result<std::string> other_user_of(const Run& run, const Task& task, const RunEffect& effect);

void mark_effect(Decision& decision, const RunEffect& effect, EffectMark mark, const Reuses& reuses);

// If a person has answered that they took the effect back, this says so in the same commit: the undo may be
// cancelled, or turn to other effects, before its task comes back to the question.
void mark_if_undone_by_hand(Decision& decision, const Step& question);

// What people answered to one request to undo does not hold for the next, and a child run is undone again.
void withdraw_earlier_undo_answers(Decision& decision, Task& undo_task);
// The undo of a child run has failed, and is to be tried again.
void withdraw_failed_undo(Decision& decision, Task& undo_task, const Step& undo);

}  // namespace perdure
