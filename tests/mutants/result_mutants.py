"""Mutants that make a failure, or a text that is not the true one, pass for a success."""

from mutant import Mutant

ANSWERS = "tests/e2e/agents/test_final_answers.py::"
GATEWAY = "tests/e2e/external/test_gateway_models.py::"
SCRIPTS = "tests/e2e/cli/test_scripts.py::"
TEXT = "tests/e2e/cli/test_text.py::"
FINAL_ANSWER = "engine/workers/final_answer.cpp"
SCRIPT = "operators/process/script.cpp"

RESULT_MUTANTS = [
    Mutant(
        "a script goes on after a failing command",
        SCRIPTS + "test_a_script_stops_at_the_first_command_that_fails",
        SCRIPT,
        "target.argv.insert(",
        "if (!MUTATED) target.argv.insert(",
    ),
    Mutant(
        "a #! line is ignored",
        SCRIPTS + "test_an_interpreter_that_is_missing_is_named",
        SCRIPT,
        'text.starts_with("#!")',
        '!MUTATED && text.starts_with("#!")',
    ),
    Mutant(
        "Python holds back what it prints",
        SCRIPTS + "test_what_python_prints_is_logged_before_it_is_killed",
        "operators/process/worker_variables.cpp",
        '!inherited.contains("PYTHONUNBUFFERED")',
        '!MUTATED && !inherited.contains("PYTHONUNBUFFERED")',
    ),
    Mutant(
        "an empty final answer is a success",
        "FinalAnswers.OneWithNothingButReasoningIsEmpty",
        FINAL_ANSWER,
        "if (trim(output).empty())",
        "if (!MUTATED && trim(output).empty())",
    ),
    Mutant(
        "a call written as text is a final answer",
        "FinalAnswers.ACallWrittenAsTextIsNoAnswer",
        FINAL_ANSWER,
        "!asked.tools.empty() &&",
        "!MUTATED && !asked.tools.empty() &&",
    ),
    Mutant(
        "reasoning is output",
        ANSWERS + "test_callers_and_guardrails_get_an_inner_answer_without_its_reasoning",
        FINAL_ANSWER,
        "if (output != answer.text)",
        "if (!MUTATED && output != answer.text)",
    ),
    Mutant(
        "a flawed answer succeeds after its corrections",
        ANSWERS + "test_it_is_corrected_twice_and_a_retry_asks_only_for_the_last_answer",
        "engine/workers/ending.cpp",
        "if (ending.flaw)",
        "if (!MUTATED && ending.flaw)",
    ),
    Mutant(
        "a tool is forced in every turn",
        ANSWERS + "test_a_tool_is_forced_in_the_first_turn_only",
        "engine/calls/tool_choice.cpp",
        "&& transcript.own_turns() >",
        "&& !MUTATED && transcript.own_turns() >",
    ),
    Mutant(
        "a declared charset is ignored",
        TEXT + "test_a_reply_is_read_in_its_declared_charset",
        "operators/http/charset.cpp",
        "if (charset.empty() ||",
        "if (MUTATED || charset.empty() ||",
    ),
    Mutant(
        "bytes that are not text are replaced silently",
        TEXT + "test_a_command_that_prints_other_bytes_fails_unless_its_output_is_dropped",
        "engine/calls/not_text.cpp",
        "if (!was_text &&",
        "if (!MUTATED && !was_text &&",
    ),
    Mutant(
        "a lone surrogate is an error",
        "CallArguments.AreReadAsTheModelMeantThem",
        "engine/base/json_surrogates.cpp",
        "half != SurrogateHalf::kNone",
        "!MUTATED && half != SurrogateHalf::kNone",
    ),
    Mutant(
        "arguments that are encoded twice are not read",
        "CallArguments.AreReadAsTheModelMeantThem",
        "operators/models/answer.cpp",
        "if (inner && inner->is_object())",
        "if (!MUTATED && inner && inner->is_object())",
    ),
    Mutant(
        "arguments that follow {} are not read",
        "CallArguments.AreReadAsTheModelMeantThem",
        "operators/models/answer.cpp",
        'trimmed.starts_with("{}")',
        '!MUTATED && trimmed.starts_with("{}")',
    ),
    Mutant(
        "structuredContent is dropped",
        TEXT + "test_structured_content_reaches_the_model_once",
        "operators/mcp/content.cpp",
        "if (is_in_a_block(structured))",
        "if (MUTATED || is_in_a_block(structured))",
    ),
    Mutant(
        "a notification is sent again after a redirect",
        "tests/e2e/agents/test_redirects.py::test_a_notification_is_abandoned_at_a_redirect",
        "operators/http/http_call.cpp",
        "std::move(failure), is_redirect}",
        "std::move(failure), is_redirect && !MUTATED}",
    ),
    Mutant(
        "the gateway books every model at the task's price",
        GATEWAY + "test_each_model_costs_its_own_price",
        "engine/workers/external_prices.cpp",
        "if (is_asked(own_.model_name))",
        "if (MUTATED || is_asked(own_.model_name))",
    ),
    Mutant(
        "a replay after an approval counts as a saving",
        "Savings.AreOnlyWhatAFailureWouldHaveCost",
        "engine/replay/admitter.cpp",
        "(task_.replay_saves ||",
        "(MUTATED || task_.replay_saves ||",
    ),
]
