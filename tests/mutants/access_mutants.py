"""Mutants of what a child process gets and may do, and of masking."""

from mutant import Mutant

DESCENDANTS = "tests/e2e/cli/test_descendants.py::"
MASKED = "tests/e2e/cli/test_masked_data.py::"
INHERITANCE = "operators/process/inheritance.cpp"

ACCESS = [
    Mutant(
        "a tool inherits the whole environment",
        DESCENDANTS + "test_a_tool_gets_only_ordinary_variables_and_its_own",
        INHERITANCE,
        "if (kind == ChildKind::kTool)",
        "if (!MUTATED && kind == ChildKind::kTool)",
    ),
    Mutant(
        "a task inherits the engine's credentials",
        DESCENDANTS + "test_a_task_inherits_all_but_the_engines_credentials",
        INHERITANCE,
        "if (kind == ChildKind::kNotification)",
        "if (MUTATED || kind == ChildKind::kNotification)",
    ),
    Mutant(
        "a tool approves its own agent's call",
        DESCENDANTS + "test_a_tool_cannot_approve_its_own_agents_refund",
        "scheduler/api/router.cpp",
        "request.descent.rank >= owner_rank",
        "(MUTATED || request.descent.rank >= owner_rank)",
    ),
    Mutant(
        "a process that detaches is no longer confined",
        DESCENDANTS + "test_a_process_that_outlives_its_task_and_its_engine_stays_confined",
        "operators/process/spawn.cpp",
        "command.is_confined ? &rank",
        "!MUTATED && command.is_confined ? &rank",
    ),
    Mutant(
        "a task can read the engine's memory",
        DESCENDANTS + "test_a_task_cannot_read_the_engine_nor_raise_its_rank_and_the_watchdog_holds_nothing",
        "operators/process/descent.cpp",
        "PR_SET_DUMPABLE, 0L",
        "PR_SET_DUMPABLE, MUTATED ? 1L : 0L",
    ),
    Mutant(
        "a token and a user of one name are one approver",
        DESCENDANTS + "test_a_token_and_a_user_of_one_name_are_different_approvers",
        "scheduler/api/run_commands.cpp",
        "if (means_token ==",
        "if (MUTATED || means_token ==",
    ),
]

MASKING = [
    Mutant(
        "an expression reads masked text",
        MASKED + "test_a_masked_output_fails_the_task_that_needs_it_also_after_a_restart",
        "engine/expression/masked_operands.cpp",
        "if (!variable) return {};",
        "if (MUTATED || !variable) return {};",
    ),
    Mutant(
        "masking gets a text past a guardrail",
        MASKED + "test_a_guardrail_is_not_passed_by_masking",
        "engine/workers/guardrails.cpp",
        "variable && !std::holds",
        "!MUTATED && variable && !std::holds",
    ),
    Mutant(
        "a process gets a step's masked result",
        MASKED + "test_a_process_gets_a_steps_true_result_also_after_a_restart",
        "scheduler/workers/unmasking.cpp",
        "if (reply.is_rejection) return reply;",
        "if (MUTATED || reply.is_rejection) return reply;",
    ),
    Mutant(
        "a plain setting in the env file is masked",
        "Masking.CoversEveryValueThatTheEnvFileHasHadButPlainSettings",
        "operators/secrets/mask.cpp",
        "if (!is_plain_setting(",
        "if (MUTATED || !is_plain_setting(",
    ),
    Mutant(
        "a short value is plain under a secret's name",
        "Sensitivity.OnlyAWordOrAPlaceUnderAHarmlessNameArePlain",
        "engine/dag/sensitivity.cpp",
        "&& !hints_at_a_secret(name)",
        "&& (MUTATED || !hints_at_a_secret(name))",
    ),
    Mutant(
        "a value is no longer masked once it is rotated",
        MASKED + "test_a_value_stays_masked_after_it_is_rotated",
        "scheduler/host/daemon.cpp",
        "variables.file_values = before",
        "if (!MUTATED) variables.file_values = before",
    ),
]

ACCESS_MUTANTS = ACCESS + MASKING
