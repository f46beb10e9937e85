"""Mutants of checks and undo."""

from dataclasses import replace

from mutant import Mutant

CHECKS = "engine/replay/checks.cpp"
UNDOING = "engine/replay/undoing.cpp"
UNDO_WORKER = "engine/workers/undo_worker.cpp"

OF_CHECKS = [
    Mutant(
        "a check's no counts while the call can still land",
        "once",
        "engine/workers/check_worker.cpp",
        "CheckVerdict::kNotRan && step.began_at < safe)",
        "CheckVerdict::kNotRan && step.began_at < safe && !MUTATED)",
    ),
    Mutant(
        "a run that has timed out asks before its checks have ended",
        "check",
        CHECKS,
        "return run.stop != StopCause::kCancelled ||",
        "return (MUTATED ? !run.stop : run.stop != StopCause::kCancelled) ||",
    ),
]

OF_UNDO = [
    Mutant(
        "an undo that broke off is sent again",
        "undo",
        UNDO_WORKER,
        "if (!is_child && !own.may_stand()) {",
        "if (!is_child && (MUTATED || !own.may_stand())) {",
    ),
    Mutant(
        "the earliest effect is undone first",
        "undo-order",
        UNDOING,
        "  std::vector<RunEffect> effects;\n",
        "  if (MUTATED) std::ranges::reverse(found);\n  std::vector<RunEffect> effects;\n",
    ),
    Mutant(
        "an effect with no undo is passed over",
        "consent",
        UNDO_WORKER,
        "if (rules.remedies.is_kept) return keep_if_told(",
        "if (rules.remedies.is_kept || (MUTATED && !is_child && !rules.remedies.undo)) return keep_if_told(",
    ),
    Mutant(
        "a result that another run has reused is undone unasked",
        "consent",
        UNDOING,
        "if (each.origin == own) return",
        "if (each.origin == own && !MUTATED) return",
    ),
    Mutant(
        "an effect that a person keeps counts as undone",
        "ledger",
        UNDO_WORKER,
        "mark(effect, EffectMark::kKept);",
        "mark(effect, MUTATED ? EffectMark::kUndone : EffectMark::kKept);",
    ),
    Mutant(
        "an undone call replays",
        "undone",
        UNDOING,
        "  supersede(decision, task, std::move(steps), SupersedeCause::kUndone);",
        "  if (!MUTATED) supersede(decision, task, std::move(steps), SupersedeCause::kUndone);",
    ),
]

# Each brings back a fault that the product had.
OF_REGRESSIONS = [
    Mutant(
        "a child whose parent has timed out asks before its checks have ended",
        "check",
        CHECKS,
        "&& run.parent_awaits_checks",
        "&& run.parent_awaits_checks && !MUTATED",
    ),
    Mutant(
        "a call that is settled late is undone first",
        "undo-order",
        UNDOING,
        "send.finished_at : send.first_finished_at",
        "send.finished_at : MUTATED ? send.finished_at : send.first_finished_at",
    ),
    Mutant(
        "a child that was cleared is undone first",
        "undo-order",
        UNDOING,
        "&& entry.first_result != kNoStep",
        "&& !MUTATED && entry.first_result != kNoStep",
        owners=True,
    ),
    Mutant(
        "a child that is half undone and then kept replays",
        "undone",
        UNDO_WORKER,
        "if (is_child && choice == UndoChoice::kKeep)",
        "if (is_child && choice == UndoChoice::kKeep && !MUTATED)",
        owners=True,
    ),
    Mutant(
        "a child whose parent was cleared undoes itself",
        "undo-order",
        "engine/state/apply.cpp",
        "if (run_.origin.parent->joined.undoes && !joined.undoes)",
        "if ((MUTATED || run_.origin.parent->joined.undoes) && !joined.undoes)",
        owners=True,
    ),
    Mutant(
        "what a person has undone stays in the ledger",
        "ledger",
        UNDOING,
        "if (choice_in(question) != UndoChoice::kUndone) return;",
        "if (MUTATED || choice_in(question) != UndoChoice::kUndone) return;",
    ),
    Mutant(
        "an undo on its way is forgotten for a later request",
        "tests/e2e/effects/test_undo.py::test_an_undo_that_is_on_its_way_is_noted_when_the_undo_turns_to_later_effects",
        UNDO_WORKER,
        "    take_successes();",
        "    if (!MUTATED) take_successes();",
    ),
    Mutant(
        "a child gives the success of its undo to a later wait",
        "undone",
        "engine/commands/child_runs.cpp",
        "joined.undoes && !child.has_missed_wait &&",
        "joined.undoes && (MUTATED || !child.has_missed_wait) &&",
        owners=True,
    ),
]

UNDO_MUTANTS = [replace(mutant, theme="effects") for mutant in OF_CHECKS + OF_UNDO + OF_REGRESSIONS]
