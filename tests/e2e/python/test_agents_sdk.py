"""What only the OpenAI Agents SDK has."""

import sqlite3

import pytest
from hosted import Provider, calls_made, support_dag
from provider_apis import provider as provider_of_api
from provider_apis import responses_reply
from replies import Reply, asks, provider_error, says
from waiting import eventually

ORDER = {"order": "17"}
both_versions = pytest.mark.parametrize("framework", ["agents", "agents-0.20"])


@both_versions
def test_a_handoff_is_journaled_and_its_agent_is_the_one_that_asks(perdure, server, framework):
    provider = Provider(
        server,
        support=[asks(("transfer_to_billing", {}))],
        billing=[None, asks(("issue_refund", ORDER)), says("Done.")],
    )
    status = perdure.run(
        support_dag(server, framework, {"gated": ["issue_refund"]}, on_interrupt="wait"), code=3
    )
    assert status.interrupt["agent"] == "billing"

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Done."

    assert (provider.turns(), provider.turns("billing"), calls_made(server)) == (
        [1],
        [2, 3],
        {"issue_refund": 1},
    )
    [handoff] = [step for step in perdure.journal("settle")["steps"] if step["name"] == "transfer_to_billing"]
    assert (handoff["result"], handoff["status"]) == ("billing", "replayed")


@both_versions
def test_responses_replay_with_their_reasoning(perdure, server, framework):
    provider = provider_of_api(server, "openai-responses")
    perdure.run(
        support_dag(server, framework, {"gated": ["issue_refund"]}, "openai-responses", on_interrupt="wait"),
        code=3,
    )

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Refunded."

    assert provider.count == 3
    reasoning = [
        item["encrypted_content"]
        for item in provider.arguments[2]["input"]
        if item.get("type") == "reasoning"
    ]
    assert reasoning == ["signature1", "signature2"]


def test_a_gated_streamed_inner_agent_replays(perdure, server):
    provider = Provider(
        server,
        support=[asks(("specialist", {"input": "Find 17."})), says("Done.")],
        specialist=[asks(("lookup", ORDER)), says("It is due.")],
    )
    setup = {"gated": ["specialist", "lookup"], "streamed": True}
    assert (
        perdure.run(support_dag(server, "agents", setup, on_interrupt="wait"), code=3).interrupt["tool"]
        == "specialist"
    )
    assert perdure.json("approve", "r1-i1", code=3).interrupt["tool"] == "lookup"

    assert perdure.json("approve", "r1-i2").task("settle")["output"] == "Done."

    assert (provider.turns("specialist"), provider.told()) == ([1, 2], ["It is due."])


@pytest.mark.parametrize(
    ("setup", "bad", "good", "error"),
    [
        ({}, "I promise.", "Done.", "GuardrailBlockedError"),
        ({"typed": True}, "yes", '{"refunded": true}', "InvalidOutputError"),
    ],
)
def test_a_faulty_answer_is_asked_for_again(perdure, server, setup, bad, good, error):
    provider = Provider(server, support=[asks(("issue_refund", ORDER)), says(good)])
    provider.once["support", 2] = says(bad)
    failure = perdure.run(support_dag(server, "agents", setup), code=1).error("settle")
    assert (failure["type"], failure["retryable"]) == (error, True)

    perdure("retry", "r1")

    assert (provider.turns(), calls_made(server)) == ([1, 2, 2], {"issue_refund": 1})


def test_a_set_is_shown_to_the_model_in_the_same_order_on_a_replay(perdure, server):
    provider = Provider(
        server, support=[asks(("list_tags", {})), asks(("issue_refund", ORDER)), says("Done.")]
    )
    perdure.run(support_dag(server, "agents", {"gated": ["issue_refund"]}, on_interrupt="wait"), code=3)

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Done."
    assert provider.turns() == [1, 2, 3]


def test_the_sdks_timeout_leaves_a_calls_outcome_unknown(perdure, server):
    provider = Provider(server, support=[asks(("issue_refund", ORDER))])
    refund = server.tool("issue_refund").hold_next()
    running = perdure.start_run(support_dag(server, "agents", {"timeout": 1}))
    refund.wait()
    eventually(lambda: perdure.status()["interrupts"], "the question")
    refund.release()

    running.finish(1)

    assert "timed out after 1.0 s" in perdure.status().error("settle")["message"]
    assert provider.turns() == [1]


def test_a_session_gets_each_item_once_and_a_replay_does_not_see_them(perdure, server):
    provider = Provider(server, support=[asks(("issue_refund", ORDER)), says("Done."), says("Again.")])
    provider.once["support", 2] = provider_error(500)
    dag = support_dag(server, "agents", {"session": True}, retries=1, retry_delay="0s")

    assert perdure.run(dag).task("settle")["output"] == "Done."
    assert perdure.run(dag, run="r2").task("settle")["output"] == "Again."

    assert (provider.turns(), calls_made(server)) == ([1, 2, 2, 3], {"issue_refund": 1})
    assert sqlite3.connect(perdure.folder / "sessions.db").execute(
        "select count(*) from agent_messages"
    ).fetchone() == (6,)


def test_a_providers_request_for_approval_goes_to_the_inbox(perdure, server):
    request = {
        "type": "mcp_approval_request",
        "id": "ask_1",
        "server_label": "shop",
        "name": "buy",
        "arguments": '{"n": 1}',
    }
    provider = server.tool("provider")
    provider.next(
        Reply(responses_reply(1, "", None) | {"output": [request]}),
        Reply(responses_reply(2, "Not bought.", None)),
    )
    status = perdure.run(
        support_dag(server, "agents", {"hosted_mcp": True}, "openai-responses", on_interrupt="wait"), code=3
    )
    assert (status.interrupt["tool"], status.interrupt["arguments"]) == ("buy", {"n": 1})

    assert perdure.json("reject", "r1-i1").task("settle")["output"] == "Not bought."

    assert (provider.count, provider.arguments[1]["input"][-1]["approve"]) == (2, False)


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        (
            {"options": {"previous_response_id": "r"}},
            "previous_response_id relies on state that the provider keeps",
        ),
        ({"local_shell": True}, "LocalShellTool, whose calls Perdure cannot journal"),
    ],
)
def test_what_cannot_replay_is_refused(perdure, server, setup, why):
    status = perdure.run(support_dag(server, "agents", setup, "openai-responses"), code=1)

    assert why in status.error("settle")["message"]
    assert server.requests == []
