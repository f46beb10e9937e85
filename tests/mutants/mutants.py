"""All the mutants. Those of crashes, replay, approvals and several owners are here."""

from access_mutants import ACCESS_MUTANTS
from conversation_mutants import CONVERSATION_MUTANTS
from effect_mutants import ADMITTER, EFFECT_MUTANTS
from external_mutants import EXTERNAL_MUTANTS
from mutant import Mutant
from result_mutants import RESULT_MUTANTS
from undo_mutants import UNDO_MUTANTS
from wait_mutants import WAIT_MUTANTS

COMMIT = "scheduler/runtime/runtime_commit.cpp"

MUTANTS = [
    Mutant(
        "a commit skips its sync",
        "PowerLoss.NoAcknowledgedCommitIsLost*",
        "journal/rocksdb/database.cpp",
        "options.sync = true;",
        "options.sync = !MUTATED;",
    ),
    Mutant(
        "a call leaves before its intent is recorded",
        "once",
        COMMIT,
        "  ++live.unfinished_commits;\n",
        "  ++live.unfinished_commits;\n"
        "  if (MUTATED) for (Effect& early : std::exchange(decision.effects, {})) perform(live, early);\n",
    ),
    Mutant(
        "a call that a crash cut off counts as failed",
        "once",
        "engine/replay/protocol.cpp",
        ".outcome = outcome_when_cut_off(step),",
        ".outcome = MUTATED ? StepOutcome::kFailed : outcome_when_cut_off(step),",
    ),
    Mutant(
        "a withdrawn call is forgotten",
        "once",
        "engine/state/ledger.cpp",
        "entry->orphaned = true;",
        "entry->orphaned = !MUTATED;",
    ),
    Mutant(
        "two equal calls in doubt are resent as one",
        "Effects.EqualCallsInDoubtAreEachResentUnderTheirOwnKey",
        ADMITTER,
        "claimed_.insert(equal->first);",
        "if (!MUTATED) claimed_.insert(equal->first);",
    ),
    Mutant(
        "a tool's key is ignored",
        "key",
        ADMITTER,
        "if (!asked.key().empty()) {",
        "if (!MUTATED && !asked.key().empty()) {",
    ),
    Mutant(
        "a leave to repeat covers later calls of other tasks",
        "Keys.ALeaveThatWasUsedLongAgoHidesNoLaterCallOfAnotherTask",
        "engine/replay/keys.cpp",
        "return is_own(call) ||",
        "return MUTATED || is_own(call) ||",
    ),
    Mutant(
        "a call needs no approval though another is left over",
        "approval",
        "engine/replay/precedents.cpp",
        "left = search.similar_left_over()",
        "left = MUTATED ? nullptr : search.similar_left_over()",
    ),
    Mutant(
        "an approval is reused for another call",
        "approval",
        ADMITTER,
        "  if (is_approved(log_, asked.path)) return std::nullopt;\n",
        "  if (is_approved(log_, asked.path)) return std::nullopt;\n"
        "  for (const Step& other : log_.steps()) {\n"
        "    if (MUTATED && other.began.name == asked.name && is_approved(log_, other.began.path))\n"
        "      return std::nullopt;\n"
        "  }\n",
    ),
    Mutant(
        "an approval outlives a change of the call's destination",
        "Approvals.CoverARetryButNotAnotherDestination",
        "engine/replay/approval.cpp",
        "approved && !has_run &&",
        "!MUTATED && approved && !has_run &&",
    ),
    Mutant(
        "a recorded answer is asked for again",
        "replay",
        ADMITTER,
        "} else if (recorded->replays()) {",
        "} else if (recorded->replays() && !(MUTATED && asked.kind() == StepKind::kModel)) {",
    ),
    Mutant(
        "an answer replays though its request has changed",
        "results",
        "engine/replay/supersede.cpp",
        "  std::vector<std::string> parts;\n",
        "  std::vector<std::string> parts;\n  if (MUTATED) return parts;\n",
    ),
    Mutant(
        "a retry takes the latest definition",
        "definition",
        "engine/state/apply.cpp",
        "if (reopened.cause == ReopenCause::kClear) give_latest_definition",
        "if ((MUTATED && run_.definitions.back().dag->task_index.contains(again.id)) ||\n"
        "    reopened.cause == ReopenCause::kClear) give_latest_definition",
    ),
    Mutant(
        "a reply does not wait for its commit",
        "acknowledged",
        "scheduler/api/reply.cpp",
        "void Reply::send(const Json& body, int status) const {\n",
        "void Reply::send(const Json& body, int status) const {\n"
        "  if (MUTATED) return responder_->send(json_response(body, status));\n",
    ),
    Mutant(
        "an interrupted task succeeds with no answer",
        "interrupt",
        "engine/replay/stopping.cpp",
        "  if (is_interrupted || attempt->failure ||",
        "  if (MUTATED && is_interrupted) {\n"
        "    decision.record(task, TaskEnded{.state = TaskState::kSuccess, .output = std::make_shared<Json>()});\n"
        "  } else if (is_interrupted || attempt->failure ||",
    ),
    Mutant(
        "a cancelled run goes on",
        "stop",
        ADMITTER,
        "run.stop) verdict = Admission{Admit::kStopping};",
        "run.stop)\n"
        "  verdict = MUTATED ? Admission{Admit::kGo, record(requests[i].step)} : Admission{Admit::kStopping};",
    ),
    Mutant(
        "a failed write is taken for a good one",
        "stop",
        "scheduler/coordination/commits.cpp",
        "    if (!outcome) fail(outcome.error());\n",
        "    if (MUTATED && !outcome) return then(WriteOutcome::kApplied);\n"
        "    if (!outcome) fail(outcome.error());\n",
    ),
    Mutant(
        "an answer does not wake its task",
        "ending",
        "engine/commands/interrupt_rules.cpp",
        "&& task.suspension) {\n    decision.record(",
        "&& task.suspension) {\n    if (!MUTATED) decision.record(",
    ),
    Mutant(
        "a run that leaves memory sets no timer",
        "ending",
        "scheduler/services/timers.cpp",
        "if (due) add_entry(",
        "if (due && !MUTATED) add_entry(",
    ),
    Mutant(
        "timers overfill the queue",
        "ManyExpiries.JoinTheQueueOnlyAsItHasRoom*",
        "scheduler/services/timer_scan.cpp",
        "needs_room = !runtime_",
        "needs_room = !MUTATED && !runtime_",
    ),
    Mutant(
        "a record is changed after it is sealed",
        "chain",
        COMMIT,
        "  append.head = head;\n",
        "  append.head = head;\n"
        '  if (MUTATED && append.records.size() > 2) append.records[1].envelope.actor += "x";\n',
    ),
    Mutant(
        "a daemon does not count the others' slots",
        "limit",
        "scheduler/runtime/dispatcher_sharing.cpp",
        "  if (!others_->take(semaphore, {size,",
        "  if (!others_->take(semaphore, {MUTATED ? 1000 : size,",
        owners=True,
    ),
    Mutant(
        "a run that changes hands loses its place",
        "limit",
        "scheduler/runtime/dispatcher_sharing.cpp",
        "after_runs_of = run.run->",
        "after_runs_of = MUTATED || run.run->",
        owners=True,
    ),
    Mutant(
        "a call leaves after its daemon's lease has ended",
        "stop",
        "scheduler/coordination/shared_coordinator.cpp",
        "if (membership_.has_lease()) return true;",
        "if (MUTATED || membership_.has_lease()) return true;",
        owners=True,
    ),
    Mutant(
        "a call that may still arrive is said not to have run",
        "once",
        "scheduler/commands/late_calls.cpp",
        "if (now >= safe)",
        "if (MUTATED || now >= safe)",
        owners=True,
    ),
    Mutant(
        "a fork makes a call that its source lacks",
        "ForksByChance.NoForkOrReplayMakesAnEffectWhateverIsEdited",
        "engine/replay/forks.cpp",
        "    if (asked_.acts()) return false;",
        "    if (asked_.acts()) return MUTATED;",
    ),
    *EFFECT_MUTANTS,
    *EXTERNAL_MUTANTS,
    *RESULT_MUTANTS,
    *ACCESS_MUTANTS,
    *WAIT_MUTANTS,
    *UNDO_MUTANTS,
    *CONVERSATION_MUTANTS,
]
