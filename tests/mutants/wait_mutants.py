"""Mutants of signals, sleeps, callbacks, questions, child runs and concurrency keys."""

from dataclasses import replace

from mutant import Mutant

SIGNALS = "scheduler/services/jobs/signals.cpp"
QUEUE = "scheduler/services/jobs/signal_queue.cpp"
JOBS = "scheduler/services/jobs/jobs.cpp"
WAITS = "engine/replay/waits.cpp"
CHILDREN = "engine/commands/child_runs.cpp"
KEY_ROWS = "scheduler/runtime/concurrency_rows.cpp"
TURNS = "scheduler/services/jobs/turns.cpp"

OF_SIGNALS = [
    Mutant(
        "a signal that comes early is dropped",
        "signal",
        SIGNALS,
        "put_expiring(runtime_, row_of(kept),",
        "if (!MUTATED) put_expiring(runtime_, row_of(kept),",
    ),
    Mutant(
        "a signal that was taken stays in its queue",
        "signal",
        SIGNALS,
        "drop_expiring(runtime_, row, expires_at);",
        "if (!MUTATED) drop_expiring(runtime_, row, expires_at);",
    ),
    Mutant(
        "a signal's id is forgotten",
        "signal",
        SIGNALS,
        "if (earlier->has_id)",
        "if (!MUTATED && earlier->has_id)",
    ),
    Mutant(
        "a wait takes the newest signal",
        "signal",
        QUEUE,
        "store.metadata_from(rows_of_signals(queue), sortable(since), 1)",
        "MUTATED && since == Timestamp() ? store.metadata_before(rows_of_signals(queue), std::nullopt, 1)"
        " : store.metadata_from(rows_of_signals(queue), sortable(since), 1)",
    ),
    Mutant(
        "a clear forgets a signal that was taken",
        "signal",
        "engine/replay/matching.cpp",
        "return left_over_signal();",
        "return MUTATED ? nullptr : left_over_signal();",
    ),
    Mutant(
        "two daemons change one queue of signals at once",
        "signal",
        TURNS,
        "    if (!lock) {\n",
        '    if (!lock && !(MUTATED && name.starts_with("signal/"))) {\n',
        owners=True,
    ),
    Mutant(
        "a timeout passes over the signals that came in time",
        "timeout",
        QUEUE,
        "*time > until)",
        "(MUTATED ? now : *time) > until)",
    ),
    Mutant(
        "a callback takes a signal from before its request",
        "callback",
        WAITS,
        "if (target.is_callback) began.since",
        "if (!MUTATED && target.is_callback) began.since",
    ),
    Mutant(
        "a callback that waits again sends again",
        "once",
        WAITS,
        "log.ledger().find(step.entry())->awaits_event",
        "(!MUTATED && log.ledger().find(step.entry())->awaits_event)",
    ),
]

OF_TIMES_AND_PEOPLE = [
    Mutant(
        "a sleep ends early",
        "sleep",
        WAITS,
        "first.began_at + sleep->length",
        "first.began_at + (MUTATED ? sleep->length * 99 / 100 : sleep->length)",
    ),
    Mutant(
        "a sleeping run has no timer in the store",
        "sleep",
        "scheduler/services/timers.cpp",
        "  if (!due && !timed_.contains(run.id)) return {};",
        "  if ((MUTATED && run.sleeps > 0) || (!due && !timed_.contains(run.id))) return {};",
    ),
    Mutant(
        "a sleeping run gives up its place",
        "limit",
        "engine/state/run.cpp",
        "return waiting && is_in_progress() && !awaits_key()",
        "return !(MUTATED && sleeps > 0) && waiting && is_in_progress() && !awaits_key()",
    ),
    Mutant(
        "a restart forgets the places of sleeping runs",
        "limit",
        "scheduler/runtime/run_summary.cpp",
        "if (run && keeps_place(run->summary))",
        "if (!MUTATED && run && keeps_place(run->summary))",
    ),
    Mutant(
        "a sleeping run that changes hands loses its place",
        "limit",
        "scheduler/runtime/cluster_slots.cpp",
        "if (!lacks_slot(id)) continue;",
        "if (MUTATED || !lacks_slot(id)) continue;",
        owners=True,
    ),
    Mutant(
        "one approver counts twice",
        "approval",
        "engine/commands/answers.cpp",
        "if (std::ranges::any_of(interrupt.approvals, is_own))",
        "if (!MUTATED && std::ranges::any_of(interrupt.approvals, is_own))",
    ),
    Mutant(
        "an answer need not fit its question's schema",
        "results",
        "engine/commands/question_rules.cpp",
        "if (faults.empty())",
        "if (MUTATED || faults.empty())",
    ),
]

OF_CHILDREN_AND_KEYS = [
    Mutant(
        "a retry starts a second child",
        "child",
        WAITS,
        "child_id_of(decision.run, task, first);",
        'child_id_of(decision.run, task, first) + (MUTATED ? std::to_string(task.attempts) : "");',
    ),
    Mutant(
        "a child is not told that its parent has given it up",
        "ending",
        CHILDREN,
        "wait.end ? wait.end == WaitEnd::kWithdrawn :",
        "wait.end ? !MUTATED && wait.end == WaitEnd::kWithdrawn :",
    ),
    Mutant(
        "a parent ends before the child of a withdrawn wait has stopped",
        "child",
        "engine/commands/settle.cpp",
        "!has_child_still_to_stop(run))",
        "(MUTATED || !has_child_still_to_stop(run)))",
    ),
    Mutant(
        "a parent does not hear what a child's child has used since the child ended",
        "child",
        "scheduler/services/jobs/children.cpp",
        "|| has_used_more)",
        "|| (!MUTATED && has_used_more))",
    ),
    Mutant(
        "a cancelled child counts as a success",
        "child",
        CHILDREN,
        "if (*child.ending == RunState::kSuccess) return",
        "if (*child.ending == RunState::kSuccess || (MUTATED && child.stop)) return",
    ),
    Mutant(
        "an answer sets the stopped child of a cancelled parent going",
        "stop",
        "scheduler/services/jobs/children.cpp",
        "    if (!seen) return take_absence(pair, seen.error());\n",
        "    if (!seen) return take_absence(pair, seen.error());\n"
        "    if (MUTATED && seen->has_ended && pair->request->wish == ChildRequest::Wish::kStop)\n"
        "      return report_failure(pair, ChildReport::Kind::kFailed, {errors::kStore, pair->child});\n",
    ),
    Mutant(
        "a parent retries a child that may have acted",
        "once",
        CHILDREN,
        "return has_own_failure(task) && !task.failure->retryable();",
        "return !MUTATED && has_own_failure(task) && !task.failure->retryable();",
    ),
    Mutant(
        "a daemon does not take up the jobs that a dead one left",
        "ending",
        JOBS,
        "for (const auto& [row, token] : *page) add(",
        "for (const auto& [row, token] : *page) if (!MUTATED) add(",
    ),
    Mutant(
        "a concurrency key has one holder too many",
        "concurrency",
        KEY_ROWS,
        "if (holders.size() >= limit)",
        "if (holders.size() >= limit && !(MUTATED && read_key_holders(store, group, limit + 1)->size() == limit))",
    ),
    Mutant(
        "a concurrency key goes to its runs in the order of their ids",
        "concurrency",
        KEY_ROWS,
        "run.queued_at.time_since_epoch().count()",
        "MUTATED ? 0 : run.queued_at.time_since_epoch().count()",
    ),
    Mutant(
        "a run that ends does not hand its concurrency key on",
        "ending",
        "scheduler/services/jobs/concurrency_keys.cpp",
        "if (!run.has_key) jobs_",
        "if (!run.has_key && !(MUTATED && run.ending)) jobs_",
    ),
]

WAIT_MUTANTS = [
    replace(mutant, theme="waits") for mutant in OF_SIGNALS + OF_TIMES_AND_PEOPLE + OF_CHILDREN_AND_KEYS
]
