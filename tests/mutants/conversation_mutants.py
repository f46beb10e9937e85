"""Mutants of sessions, messages, compaction and budgets."""

from functools import partial

from mutant import Mutant

LIMIT_ROWS = "scheduler/runtime/limit_rows.cpp"

mutant = partial(Mutant, theme="conversations")

CONVERSATION_MUTANTS = [
    mutant(
        "a session is granted while a task has it",
        "session",
        "scheduler/services/jobs/sessions.cpp",
        "last.back().has_session",
        "last.back().has_session && !MUTATED",
    ),
    mutant(
        "the rule against repeats ends with the task",
        "once",
        "engine/replay/precedents.cpp",
        "asks_about_repeats ? task.attempt->session.get()",
        "asks_about_repeats && !MUTATED ? task.attempt->session.get()",
    ),
    mutant(
        "a turn that did not finish leaves no word of its effects",
        "memory",
        "engine/replay/session.cpp",
        "effects = effects_note(log_, span_, true);",
        "effects = effects_note(log_, span_, !MUTATED);",
    ),
    mutant(
        "a summary's list of effects lacks the session's",
        "memory",
        "engine/workers/effect_list.cpp",
        "if (conversation.session != nullptr) {",
        "if (conversation.session != nullptr && !MUTATED) {",
    ),
    mutant(
        "a message during the last answer is lost",
        "message",
        "engine/workers/messages.cpp",
        "&& !task.waits_for(WaitKind::kGuardrail)",
        "&& !task.waits_for(WaitKind::kGuardrail) && !MUTATED",
    ),
    mutant(
        "a replay gives a message at the first turn",
        "replay",
        "engine/workers/messages.cpp",
        "recorded != nullptr ? *recorded",
        "recorded != nullptr && !MUTATED ? *recorded",
    ),
    mutant(
        "a compaction that no longer fits takes later answers with it",
        "replay",
        "engine/replay/supersede.cpp",
        "if (is_of_compaction(cause.began) &&",
        "if (!MUTATED && is_of_compaction(cause.began) &&",
    ),
    mutant(
        "a budget overlooks reservations",
        "budget",
        LIMIT_ROWS,
        "return held() <= left - claim.most &&",
        "return (MUTATED || held() <= left - claim.most) &&",
    ),
    mutant(
        "what a dead process had out is free",
        "budget",
        LIMIT_ROWS,
        "sum_up_to_most(spent_, drop_dead())",
        "sum_up_to_most(spent_, drop_dead() * (MUTATED ? 0 : 1))",
    ),
]
