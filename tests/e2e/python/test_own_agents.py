"""Agents written with the Agents SDK or Strands get the rules of the built-in loop."""

import json
import os
import signal

import pytest
from hosted import FRAMEWORKS, Provider, calls_made, python_env, support_command, support_dag
from processes import Process
from replies import HANG_UP, Reply, asks, completion, provider_error, says

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)

ORDER = {"order": "17"}
LOOK, REFUND = asks(("lookup_order", ORDER)), asks(("issue_refund", ORDER))
REFUNDING = [LOOK, REFUND, says("Refunded.")]


def test_a_gated_refund_fails_in_one_attempt_and_runs_once_after_a_clear(perdure, server, framework):
    provider = Provider(server, support=REFUNDING)

    status = perdure.run(support_dag(server, framework, {"gated": ["issue_refund"]}, retries=3), code=1)

    error = status.error("settle")
    assert (error["type"], error["retryable"]) == ("UnsupportedToolDeferralError", False)
    assert "issue_refund (support)" in error["message"]
    assert status.task("settle")["attempts"] == 1
    assert calls_made(server) == {"lookup_order": 1}

    status = perdure.clear(support_dag(server, framework, {}))

    assert status.task("settle")["output"] == "Refunded."
    assert provider.turns() == [1, 2, 2, 3]
    assert calls_made(server) == {"lookup_order": 1, "issue_refund": 1}
    usage = status.task("settle")["usage"]
    assert (usage["model_calls"], usage["input_tokens"], usage["tool_calls"]) == (4, 40, 2)


def test_an_inner_agents_gate_is_named_and_the_outer_model_hears_nothing(perdure, server, framework):
    provider = Provider(
        server,
        support=[asks(("specialist", {"input": "Find 17."})), says("Done.")],
        specialist=[asks(("lookup", ORDER)), says("It is due.")],
    )

    status = perdure.run(support_dag(server, framework, {"gated": ["lookup"]}, retries=1), code=1)

    assert "lookup (specialist)" in status.error("settle")["message"]
    assert (provider.turns(), calls_made(server)) == ([1], {})

    assert perdure.clear(support_dag(server, framework, {})).task("settle")["output"] == "Done."
    assert (provider.turns(), provider.turns("specialist")) == ([1, 2], [1, 1, 2])
    assert [result.strip() for result in provider.told()] == ["It is due."]
    assert calls_made(server) == {"lookup": 1}


def test_no_call_of_a_gated_answer_starts_and_swallowing_the_error_does_not_help(perdure, server, framework):
    calls = asks(("lookup_order", ORDER), ("issue_refund", ORDER), ("send_email", {"order": "big"}))
    Provider(server, support=[calls])
    setup = {"gated": ["issue_refund"], "swallow": True}

    status = perdure.run(support_dag(server, framework, setup), code=1)

    assert status.task("settle")["output"] is None
    assert {each["tool"] for each in status["interrupts"]} == {"issue_refund", "send_email"}
    [swallowed] = perdure.lines("swallowed")
    assert swallowed.startswith("UnsupportedToolDeferralError: ")
    for message in (swallowed, status.error("settle")["message"]):
        assert (
            "issue_refund (support)" in message
            and "send_email (support) needs approval: a big order" in message
        )
    assert calls_made(server) == {}


def test_a_person_cannot_edit_the_argument_that_is_a_calls_key(perdure, server, framework):
    Provider(server, support=[asks(("send_email", {"order": "big"})), says("Sent.")])
    perdure.run(support_dag(server, framework, {}), code=1)

    refusal = perdure.refusal("approve", "r1-i1", "--args", '{"order": "18"}', code=2)

    assert "order" in refusal["message"]
    assert calls_made(server) == {}


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_it_waits_through_a_restart_and_repeats_nothing(perdure, server, framework, decision):
    both = asks(("issue_refund", ORDER), ("send_email", ORDER))
    provider = Provider(server, support=[LOOK, both, says("Settled.")])
    daemon = perdure.serve(
        {"own": support_dag(server, framework, {"gated": ["issue_refund"]}, on_interrupt="wait")}
    )

    status = perdure.trigger("own", "--wait", code=3)

    assert (status.interrupt["tool"], status.interrupt["arguments"]) == ("issue_refund", ORDER)
    assert calls_made(server) == {"lookup_order": 1}
    assert not os.path.exists(f"/proc/{perdure.lines('dags/pids')[0]}")
    daemon.process.kill()
    perdure.serve({})

    how = ["--args", '{"order": "18"}'] if decision == "approve" else ["--note", "too old"]
    status = perdure.json(decision, "r1-i1", *how, "--wait")

    assert (status.task("settle")["output"], status.task("settle")["attempts"]) == ("Settled.", 1)
    assert provider.turns() == [1, 2, 3]
    told = json.loads(provider.told()[1])
    if decision == "approve":
        assert server.tool("issue_refund").arguments == [{"order": "18"}]
        assert told["arguments"] == {"order": "18"}
    else:
        assert server.tool("issue_refund").count == 0
        assert (told["error"], told["note"]) == ("rejected", "too old")
        assert json.loads(provider.told()[2])["error"] == "not_run"
    assert (server.tool("lookup_order").count, server.tool("send_email").count) == (1, decision == "approve")


def test_a_process_killed_during_a_call_leaves_its_outcome_unknown(perdure, server, framework):
    provider = Provider(server, support=REFUNDING)
    refund = server.tool("issue_refund").hold_next()
    running = perdure.start_run(support_dag(server, framework, {}, retries=2))
    refund.wait()

    os.kill(perdure.children("pids", 1)[0], signal.SIGKILL)

    running.finish(1)
    status = perdure.status()
    assert status.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert (status.interrupt["kind"], status.interrupt["tool"]) == ("outcome_unknown", "issue_refund")

    status = perdure.json("resolve", "r1-i1", "--ran", "--output", "sent by hand")

    assert status.task("settle")["output"] == "Refunded."
    assert (provider.turns(), provider.told()[1]) == ([1, 2, 3], "sent by hand")
    assert calls_made(server) == {"lookup_order": 1, "issue_refund": 1}


def test_errors_replay_and_a_lost_connection_is_not_told_to_the_model(perdure, server, framework):
    provider = Provider(server, support=[asks(("send_email", ORDER)), REFUND])
    provider.once["support", 2] = provider_error(500)
    server.tool("send_email").always(Reply(status=422))
    server.tool("issue_refund").always(HANG_UP)

    status = perdure.run(support_dag(server, framework, {}, retries=3, retry_delay="0s"), code=1)

    assert (status.error("settle")["type"], status.task("settle")["attempts"]) == (
        "ToolOutcomeUnknownError",
        2,
    )
    assert provider.turns() == [1, 2, 2]
    assert calls_made(server) == {"send_email": 1, "issue_refund": 1}


def test_mcp_tools_are_gated_and_journaled(perdure, server, framework):
    provider = Provider(
        server,
        support=[
            asks(("look", ORDER)),
            asks(
                ("buy", {"reply": {"content": [{"type": "text", "text": "bought"}], "structuredContent": {}}})
            ),
            asks(("set", {"then": "die"})),
        ],
    )
    perdure.run(support_dag(server, framework, {"mcp": True, "gated": ["buy"]}, on_interrupt="wait"), code=3)

    status = perdure.json("approve", "r1-i1", code=3)

    assert (status.interrupt["kind"], status.interrupt["tool"]) == ("outcome_unknown", "set")
    received = [json.loads(line) for line in perdure.lines("received")]
    assert [each["params"]["name"] for each in received if each.get("method") == "tools/call"] == [
        "look",
        "buy",
        "set",
    ]
    assert provider.turns() == [1, 2, 3]
    effects = {
        step["name"]: step["effect"] for step in perdure.journal("settle")["steps"] if step["kind"] == "tool"
    }
    assert (effects["look"], effects["buy"]) == ("read", "once")


def test_an_agent_that_a_tool_starts_is_durable(perdure, server, framework):
    provider = Provider(
        server,
        support=[asks(("consult", {"question": "Find 17."})), says("Done.")],
        specialist=[asks(("lookup", ORDER)), says("It is due.")],
    )
    status = perdure.run(support_dag(server, framework, {"gated": ["lookup"]}, on_interrupt="wait"), code=3)
    assert (status.interrupt["tool"], status.interrupt["agent"]) == ("lookup", "specialist")
    assert (provider.turns(), calls_made(server)) == ([1], {})

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Done."

    assert (provider.turns("specialist"), provider.told()) == ([1, 2], ["It is due."])
    assert calls_made(server) == {"lookup": 1}


def test_an_inner_agents_outage_fails_the_attempt_and_is_told_to_nobody(perdure, server, framework):
    provider = Provider(
        server,
        support=[asks(("specialist", {"input": "Find 17."})), says("Done.")],
        specialist=[says("It is due.")],
    )
    provider.once["specialist", 1] = provider_error(500)

    status = perdure.run(support_dag(server, framework, {}, retries=1, retry_delay="0s"))

    assert (status.task("settle")["attempts"], provider.turns()) == (2, [1, 2])
    assert [result.strip() for result in provider.told()] == ["It is due."]


def test_the_decorator_holds_under_the_frameworks_own_run(perdure, server, framework):
    provider = Provider(server, support=[asks(("send_email", {"order": "big"})), says("Sent.")])
    status = perdure.run(support_dag(server, framework, {"plain": True}, on_interrupt="wait"), code=3)
    assert (status.interrupt["reason"], calls_made(server)) == ("a big order", {})

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Sent."

    assert (provider.turns(), calls_made(server)) == ([1, 2], {"send_email": 1})


@pytest.mark.parametrize("unhooked", ["model", "tools", "both"])
def test_hooks_that_did_not_fire_fail_the_run_before_any_tool(perdure, server, framework, unhooked):
    Provider(server, support=[REFUND, says("Refunded.")])

    status = perdure.run(support_dag(server, framework, {"unhooked": unhooked}, retries=1), code=1)

    assert "did not fire" in status.error("settle")["message"]
    assert (status.task("settle")["attempts"], calls_made(server)) == (1, {})


@pytest.mark.parametrize(
    ("flawed", "words"),
    [
        (says(" \n"), "was empty"),
        (says("<think>Done?</think>"), "was empty"),
        (completion({"content": None, "reasoning_content": "Hm."}, "stop"), "was empty"),
        (says('<think>Tell her.</think>send_email(order="17")'), "a tool call written as text"),
    ],
    ids=["blank", "think", "reasoning", "call_as_text"],
)
def test_a_flawed_final_answer_fails_and_is_asked_for_again(perdure, server, framework, flawed, words):
    provider = Provider(server, support=[REFUND, says("Refunded.")])
    provider.once["support", 2] = flawed
    failure = perdure.run(support_dag(server, framework, {}), code=1).error("settle")
    assert (failure["type"], failure["retryable"]) == ("InvalidOutputError", True)
    assert words in failure["message"]

    assert perdure.json("retry", "r1").task("settle")["output"] == "Refunded."

    assert (provider.turns(), calls_made(server)) == ([1, 2, 2], {"issue_refund": 1})


@pytest.mark.parametrize(
    "text", ["", '<tool_call>{"name": "lookup", "arguments": {}}</tool_call>'], ids=["empty", "call_as_text"]
)
def test_an_inner_agents_flawed_answer_is_an_error_for_the_outer_model(perdure, server, framework, text):
    provider = Provider(
        server, support=[asks(("specialist", {"input": "Find 17."})), says("Done.")], specialist=[says(text)]
    )

    perdure.run(support_dag(server, framework, {}))

    assert "error" in provider.told()[0]


def test_think_sections_are_not_output_on_arrival_or_on_replay(perdure, server, framework):
    provider = Provider(
        server,
        support=[asks(("specialist", {"input": "Find 17."})), says("<think>I promise.</think>\nDone.")],
        specialist=[says("<think>Is it?</think>It is due.")],
    )
    provider.once["support", 2] = provider_error(500)
    perdure.run(support_dag(server, framework, {}), code=1)
    assert [result.strip() for result in provider.told()] == ["It is due."]

    assert perdure.json("retry", "r1").task("settle")["output"] == "Done."

    assert [result.strip() for result in provider.told()] == ["It is due."]
    assert provider.turns("specialist") == [1]


def outside_a_task(perdure, server, framework, **setup):
    env = python_env(server, framework, api="openai-chat", **setup)
    env |= {"OPENAI_BASE_URL": f"{server.url}/provider/v1", "OPENAI_API_KEY": "none"}
    return Process(support_command(framework), perdure.folder, perdure.env | env, False)


@pytest.mark.parametrize("tool", ["send_email", "issue_refund"])
def test_outside_a_task_perdures_own_approval_ends_the_run(perdure, server, framework, tool):
    Provider(server, support=[LOOK, asks((tool, {"order": "big"})), says("Done.")])

    result = outside_a_task(perdure, server, framework, named={"issue_refund": {"approval": True}}).finish(1)

    assert f"UnsupportedToolDeferralError: {tool} needs approval" in result.err
    assert calls_made(server) == {"lookup_order": 1}


def test_outside_a_task_an_interruption_is_returned(perdure, server, framework):
    Provider(server, support=REFUNDING)

    result = outside_a_task(perdure, server, framework, gated=["issue_refund"]).finish(0)

    assert result.out.startswith("interrupted by ")
    assert calls_made(server) == {"lookup_order": 1}
