"""Mutants of what proves that a call did not act, of a model's repeats, and of the order of calls."""

from mutant import Mutant

ADMITTER = "engine/replay/admitter.cpp"
LEDGER = "engine/state/ledger.cpp"
ORDER = "engine/replay/call_order.cpp"
OUTCOME = "engine/replay/proof.cpp"
OUTCOMES = "engine/replay/outcomes.cpp"
PRECEDENTS = "engine/replay/precedents.cpp"

PROOF = [
    Mutant(
        "a 303 is proof",
        "once",
        OUTCOME,
        "status == 307 ||",
        "(MUTATED && status == 303) || status == 307 ||",
        owners=True,
    ),
    Mutant(
        "a 500 is proof",
        "once",
        OUTCOME,
        "status == 501 ||",
        "(MUTATED && status == 500) || status == 501 ||",
    ),
    Mutant(
        "a 503 is proof without Retry-After",
        "once",
        OUTCOME,
        "503 && has_retry_after",
        "503 && (MUTATED || has_retry_after)",
        owners=True,
    ),
    Mutant("a 499 is proof", "once", OUTCOME, "status != 499", "(MUTATED || status != 499)", owners=True),
    Mutant(
        "a 409 is proof", "once", OUTCOME, "if (status == 409)", "if (!MUTATED && status == 409)", owners=True
    ),
    Mutant(
        "any JSON-RPC error is proof",
        "once",
        OUTCOME,
        "std::ranges::count(kMalformed, code) > 0",
        "MUTATED || std::ranges::count(kMalformed, code) > 0",
        owners=True,
    ),
    Mutant(
        "any exit code is proof",
        "once",
        OUTCOME,
        "code == kExitCodeOfNoEffect",
        "MUTATED || code == kExitCodeOfNoEffect",
    ),
    Mutant(
        "isError is proof",
        "once",
        OUTCOMES,
        "if (delivery == Delivery::kObjected)",
        "if (!MUTATED && delivery == Delivery::kObjected)",
        owners=True,
    ),
    Mutant(
        "on_error: fail is no proof",
        "Proof.IsARefusalOrWhatTheFileDeclares",
        OUTCOMES,
        "|| errors_are_proof)",
        "|| (!MUTATED && errors_are_proof))",
    ),
    Mutant(
        "an error to a resend settles a call in doubt",
        "results",
        OUTCOMES,
        "if (is_error && entry",
        "if (!MUTATED && is_error && entry",
    ),
    Mutant(
        "a once task is retried after a failure without proof",
        "once",
        "engine/workers/call_worker.cpp",
        "if (end.own_failure &&",
        "if (!MUTATED && end.own_failure &&",
    ),
    Mutant(
        "a failure without proof frees its key",
        "key",
        "engine/replay/keys.cpp",
        "if (!entry->may_stand())",
        "if (!entry->may_stand() || (MUTATED && entry->state == EffectState::kFailed))",
    ),
    Mutant(
        "a failure without proof is forgotten among several owners",
        "key",
        LEDGER,
        "= entry->own_failure ?",
        "= !MUTATED && entry->own_failure ?",
        owners=True,
    ),
    Mutant(
        "a POST task is a read",
        "once",
        "engine/dag/task_section.cpp",
        "http->acts_by_default() && !task_.poll",
        "http->acts_by_default() && !task_.poll && !MUTATED",
    ),
    Mutant(
        "success_status is ignored",
        "tests/e2e/runs/test_proof.py::test_success_status_adds_to_2xx",
        "operators/http/http_call.cpp",
        "success_status, response.status) > 0",
        "success_status, MUTATED ? 0 : response.status) > 0",
    ),
    Mutant(
        "a status that a process saw counts as its exception",
        "tests/e2e/runs/test_proof.py::test_the_engine_judges_what_a_process_saw",
        "scheduler/workers/observations.cpp",
        "add(delivery_of_status(",
        "add(MUTATED ? Delivery::kErrored : delivery_of_status(",
    ),
]

REPEATS = [
    Mutant(
        "a model repeats a call unasked",
        "once",
        PRECEDENTS,
        "if (equal != nullptr && equal->has_permit)",
        "if (equal != nullptr && (MUTATED || equal->has_permit))",
    ),
    Mutant(
        "an equal call that is running does not count",
        "once",
        LEDGER,
        "if (!entry.may_stand()) {",
        "if (!entry.may_stand() || (MUTATED && entry.state == EffectState::kInFlight)) {",
    ),
    Mutant(
        "an approval covers a repeat that its request did not show",
        "once",
        ADMITTER,
        "if (approval == nullptr) return;",
        "if (approval == nullptr || (MUTATED && call.key().empty())) return;",
    ),
    Mutant(
        "a model changes its arguments after an exit code, unasked",
        "once",
        PRECEDENTS,
        "failed = asks_about_repeats ?",
        "failed = !MUTATED && asks_about_repeats ?",
    ),
    Mutant(
        "a model may not correct its arguments after isError",
        "Repeats.NeedApprovalAfterACallThatActedOrMayHave",
        LEDGER,
        "if (entry->own_failure == OwnFailure::kErrored)",
        "if (entry->own_failure == OwnFailure::kErrored || (MUTATED && entry->own_failure))",
    ),
    Mutant(
        "equal calls in one answer all run",
        "results",
        ADMITTER,
        "first_equal(request) != call.path.position() &&",
        "!MUTATED && first_equal(request) != call.path.position() &&",
    ),
    Mutant(
        "repeat: allow is ignored",
        "results",
        "engine/workers/planned_call.cpp",
        "tool.repeat == Repeat::kAllow",
        "!MUTATED && tool.repeat == Repeat::kAllow",
    ),
    Mutant(
        "a trusted idempotentHint permits no repeat",
        "Repeats.AreFreeForATrustedIdempotentHint",
        "engine/workers/toolbox.cpp",
        "&& !tool.repeat)",
        "&& !tool.repeat && !MUTATED)",
    ),
    Mutant(
        "a clear pays an instance again whose item changed",
        "ChangedItems.AreNotPaidAgainByAClear",
        PRECEDENTS,
        "if (task.predecessor != nullptr &&",
        "if (!MUTATED && task.predecessor != nullptr &&",
    ),
    Mutant(
        "a renamed tool repeats a call that failed",
        "Repeats.OfAFailedCallAreSeenAfterItsToolIsRenamed",
        "engine/replay/matching.cpp",
        "if (used.first != call_.tool &&",
        "if (!MUTATED && used.first != call_.tool &&",
    ),
]

ORDERS = [
    Mutant(
        "an answer's effects run together",
        "order",
        ORDER,
        "if (earlier.state == Obstacle::State::kActive) return true;",
        "if (earlier.state == Obstacle::State::kActive) return !(MUTATED && call.acts);",
    ),
    Mutant(
        "a read overtakes an effect",
        "order",
        ORDER,
        "if (call.acts && call.parallel)",
        "if (MUTATED && !call.acts) return nullptr;\n  if (call.acts && call.parallel)",
    ),
    Mutant(
        "an effect follows one that failed",
        "order",
        ORDER,
        "if (step.end.outcome == StepOutcome::kSucceeded) {",
        "if (step.end.outcome == StepOutcome::kSucceeded || (MUTATED && step.replays())) {",
    ),
    Mutant(
        "an effect follows one that was rejected",
        "order",
        ADMITTER,
        "  first_equal(request);\n",
        "  first_equal(request);\n  if (MUTATED && result != nullptr && result->began.kind() == StepKind::kApproval)\n    return order_.remove(call.path);\n",
    ),
    Mutant(
        "an effect follows one with invalid arguments",
        "order",
        ADMITTER,
        "!request.is_void_effect) return;",
        "(MUTATED || !request.is_void_effect)) return;",
    ),
    Mutant(
        "an effect overtakes one that waits for approval",
        "order",
        ORDER,
        "if (!call.acts) return false;",
        "if (!call.acts || (MUTATED && !earlier.has_ended())) return false;",
    ),
    Mutant(
        "an inner agent's calls overtake its caller's",
        "order",
        ORDER,
        "outer = obstacle_in_answer(",
        "outer = MUTATED ? nullptr : obstacle_in_answer(",
    ),
    Mutant(
        "a parallel call is dropped after another's failure",
        "order",
        "engine/workers/planned_call.cpp",
        "parallel = tool.parallel",
        "parallel = !MUTATED && tool.parallel",
    ),
    Mutant(
        "an approved call depends on the other requests",
        "Order.AnApprovedCallRunsWhateverBecameOfOtherRequests",
        ORDER,
        "return !call.is_request ||",
        "return MUTATED || !call.is_request ||",
    ),
    Mutant(
        "a read waits for a person",
        "Order.ReadsGoOnWhileEffectsWaitBehindAnApproval",
        ORDER,
        "OrderedCall call) {\n",
        "OrderedCall call) {\n  if (MUTATED && !call.acts && !earlier.has_ended()) return true;\n",
    ),
    Mutant(
        "an effect overtakes an inner agent's",
        "Order.AnEffectComesAfterThoseOfAnEarlierInnerAgent",
        ADMITTER,
        "if (request.has_effects &&",
        "if (!MUTATED && request.has_effects &&",
    ),
    Mutant(
        "one command's 199 speaks for its script",
        "tests/e2e/runs/test_proof.py::test_one_commands_199_does_not_speak_for_its_script",
        "operators/process/script.cpp",
        "return is_one_command ||",
        "return MUTATED || is_one_command ||",
    ),
    Mutant(
        "a mark starts tasks below while one above is unfinished",
        "Order.AMarkStartsNothingBelowWhileATaskAboveIsUnfinished",
        "engine/commands/mark_barrier.cpp",
        "= above.marked ?",
        "= !MUTATED && above.marked ?",
    ),
]

EFFECT_MUTANTS = PROOF + REPEATS + ORDERS
