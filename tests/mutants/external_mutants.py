"""Mutants of the steps that a task's own process reports."""

from effect_mutants import OUTCOMES
from mutant import Mutant

CALL = "engine/workers/external_call.cpp"
PATHS = "engine/replay/external_paths.cpp"
PAUSE = "engine/replay/external_pause.cpp"
STEPS = "engine/workers/external_steps.cpp"

MATCHING = [
    Mutant(
        "a restarted process does not find its recorded steps",
        "replay",
        PATHS,
        "if (path.opens_branch()) free_",
        "if (!MUTATED && path.opens_branch()) free_",
        external=True,
    ),
    Mutant(
        "a process's changed call is taken for a new one",
        "approval",
        PATHS,
        "if (like == Likeness::kUnrelated ||",
        "if ((MUTATED && !is_equal) || like == Likeness::kUnrelated ||",
        external=True,
    ),
    Mutant(
        "a reworded conversation makes an equal call again",
        "ExternalAgents.ARewordedConversationReusesAnEqualCall",
        PATHS,
        "if (call.kind() != StepKind::kTool ||",
        "if (MUTATED || call.kind() != StepKind::kTool ||",
    ),
    Mutant(
        "a failed call hides one that acted",
        "ExternalAgents.AFailedCallDoesNotHideOneThatActedFromARewordedConversation",
        PATHS,
        "if (earlier->left_over()) break;",
        "if (MUTATED || earlier->left_over()) break;",
    ),
    Mutant(
        "a withdrawn call keeps the approval that it used",
        "ExternalCalls.AFailedCallIsNotSentAgainOnTheApprovalThatItUsed",
        PATHS,
        "steps.push_back(approval->number);",
        "if (!MUTATED) steps.push_back(approval->number);",
    ),
    Mutant(
        "a fallback's conversation is taken for other work",
        "ExternalAgents.TheFirstModelTakesOverTheCallOfItsFallback",
        PATHS,
        "!broken_off_.contains(path.branch())",
        "MUTATED || !broken_off_.contains(path.branch())",
    ),
    Mutant(
        "a step takes the path of one with another key",
        "ExternalCalls.CallsThatDifferOnlyInTheirKeysKeepTheirOwnResults",
        PATHS,
        "if (recorded != nullptr && keys_differ(",
        "if (!MUTATED && recorded != nullptr && keys_differ(",
    ),
    Mutant(
        "equal steps in different contexts need no approval",
        "ExternalCalls.EqualCallsInDifferentContextsNeedApproval",
        STEPS,
        "if (acts && !step.context.empty()",
        "if (!MUTATED && acts && !step.context.empty()",
    ),
    Mutant(
        "a success keeps the steps that it did not ask for",
        "ExternalCalls.ASuccessSupersedesWhatItDidNotAskFor",
        STEPS,
        "paths_.withdraw_unclaimed(",
        "if (!MUTATED) paths_.withdraw_unclaimed(",
    ),
    Mutant(
        "the gateway compares a request's labels",
        "GatewayClient.RequestsReplayInAnyOrderWhateverTheirLabels",
        "engine/workers/relay.cpp",
        "std::ranges::count(kLabels, key) > 0",
        "(!MUTATED && std::ranges::count(kLabels, key) > 0)",
    ),
]

DECLARATIONS = [
    Mutant(
        "a process's step needs no approval",
        "approval",
        CALL,
        ".needs_approval = step.needs_approval,",
        ".needs_approval = MUTATED ? std::nullopt : step.needs_approval,",
        external=True,
    ),
    Mutant(
        "a process's key is ignored",
        "key",
        CALL,
        "tool->key = step.key;",
        "if (!MUTATED) tool->key = step.key;",
        external=True,
    ),
    Mutant(
        "a process's calls do not wait for their turn",
        "order",
        CALL,
        ".parallel = step.parallel,",
        ".parallel = MUTATED || step.parallel,",
        external=True,
    ),
    Mutant(
        "a process's model repeats a call freely",
        "once",
        CALL,
        ".may_repeat = step.repeat",
        ".may_repeat = MUTATED || step.repeat",
        external=True,
    ),
    Mutant(
        "a process's approval covers another key",
        "ExternalApprovals.AnApprovalDoesNotCoverAnotherKey",
        CALL,
        "if (!step.key.empty()) caller",
        "if (!MUTATED && !step.key.empty()) caller",
    ),
    Mutant(
        "a process is not told of a person's edit",
        "approval",
        STEPS,
        "pending.edit = call->request.edit;",
        "if (!MUTATED) pending.edit = call->request.edit;",
        external=True,
    ),
]

ENDINGS = [
    Mutant(
        "a step that a dead process left open counts as failed",
        "once",
        STEPS,
        ".outcome = outcome_when_cut_off(step),",
        ".outcome = MUTATED ? StepOutcome::kFailed : outcome_when_cut_off(step),",
        external=True,
    ),
    Mutant(
        "a script's step that failed without proof runs again",
        "once",
        OUTCOMES,
        "(has_parent || may_have_acted)",
        "(has_parent || (!MUTATED && may_have_acted))",
        external=True,
    ),
    Mutant(
        "a step whose holder died stays open",
        "ExternalDeaths.AHeldCallIsUnknownOnceItsConnectionCloses",
        STEPS,
        "open->second.relayed) return;",
        "open->second.relayed || MUTATED) return;",
    ),
    Mutant(
        "a process succeeds with a call open",
        "ExternalDeaths.AProcessThatExitsWithACallOpenDoesNotSucceed",
        STEPS,
        "if (step.began.acts() && has_succeeded)",
        "if (!MUTATED && step.began.acts() && has_succeeded)",
    ),
    Mutant(
        "a process that was told to stop succeeds",
        "interrupt",
        STEPS,
        "if (pause_.has_begun() ||",
        "if (MUTATED && succeeded) return true;\n  if (pause_.has_begun() ||",
        external=True,
    ),
    Mutant(
        "a process that ignores a stop gets new steps",
        "interrupt",
        PAUSE,
        "return is_new_work ||",
        "return (!MUTATED && is_new_work) ||",
        external=True,
    ),
    Mutant(
        "a process that was held back gets new steps",
        "ExternalAgents.AProcessThatWasHeldBackGetsNoNewStepThoughTheQuestionIsAnswered",
        PAUSE,
        "questions_.empty() && blocked_.empty()",
        "questions_.empty() && (MUTATED || blocked_.empty())",
    ),
    Mutant(
        "a process that ignores a stop is never killed",
        "ending",
        STEPS,
        "if (!pause_.was_stopped() ||",
        "if (MUTATED || !pause_.was_stopped() ||",
        external=True,
    ),
    Mutant(
        "a once task that stopped at a step starts again unasked",
        "ExternalApprovals.AOnceTaskThatStoppedAtAStepIsItselfInDoubt",
        OUTCOMES,
        "counts_as_cut_off ?",
        "!MUTATED && counts_as_cut_off ?",
    ),
    Mutant(
        "an answer that a process found faulty replays",
        "ExternalAgents.AFaultNamesTheFailureAndItsAnswerIsAskedForAgain",
        STEPS,
        "if (fault_->answer != kNoStep &&",
        "if (!MUTATED && fault_->answer != kNoStep &&",
    ),
    Mutant(
        "an answer that outlasts its process is dropped",
        "GatewayClient.AnAnswerThatComesAfterTheProcessHasEndedIsKept",
        STEPS,
        "if (pending.relayed) return false;",
        "if (!MUTATED && pending.relayed) return false;",
    ),
]

EXTERNAL_MUTANTS = MATCHING + DECLARATIONS + ENDINGS
