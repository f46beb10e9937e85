"""What only Strands has."""

import pytest
from hosted import Provider, calls_made, support_dag
from provider_apis import provider as provider_of_api
from replies import Reply, asks, says

ORDER = {"order": "17"}
REFUNDING = [asks(("lookup_order", ORDER)), asks(("issue_refund", ORDER)), says("Settled.")]


@pytest.mark.parametrize("decision", ["approve", "reject"])
@pytest.mark.parametrize(
    ("setup", "asked"), [({"asks_inside": True}, "issue_refund"), ({"asks_before": "issue_refund"}, "batch")]
)
def test_an_interrupt_from_a_tool_or_a_batch_waits_for_a_person(perdure, server, setup, asked, decision):
    provider = Provider(server, support=REFUNDING)
    status = perdure.run(support_dag(server, "strands", setup, on_interrupt="wait"), code=3)
    assert (status.interrupt["kind"], status.interrupt["tool"]) == ("approval", asked)

    assert perdure.json(decision, "r1-i1").task("settle")["output"] == "Settled."

    assert provider.turns() == [1, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (
        1,
        decision == "approve",
    )


def test_an_inner_agents_batch_is_resumed(perdure, server):
    provider = Provider(
        server,
        support=[asks(("specialist", {"input": "Find 17."})), says("Done.")],
        specialist=[asks(("lookup", ORDER)), says("It is due.")],
    )
    perdure.run(support_dag(server, "strands", {"asks_before": "lookup"}, on_interrupt="wait"), code=3)

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Done."

    assert (provider.turns(), provider.turns("specialist"), calls_made(server)) == (
        [1, 2],
        [1, 2],
        {"lookup": 1},
    )


def test_anthropics_answers_replay_with_their_signatures(perdure, server):
    provider = provider_of_api(server, "anthropic")
    perdure.run(
        support_dag(server, "strands", {"gated": ["issue_refund"]}, "anthropic", on_interrupt="wait"), code=3
    )

    status = perdure.json("approve", "r1-i1")

    assert (status.task("settle")["output"], status.task("settle")["usage"]["model_calls"]) == (
        "Refunded.",
        3,
    )
    assert provider.count == 3
    assert "signature1" in provider.requests[2].body.decode()


@pytest.mark.parametrize("api", ["anthropic", "openai-chat"])
def test_cached_tokens_count_once_toward_the_limit(perdure, server, api):
    """Each answer reads 10 tokens, 4 of them from the cache, and writes 3."""
    provider = provider_of_api(server, api)
    task = support_dag(server, "strands", {}, api, limits={"tokens": 25})["tasks"]["settle"]
    del task["model"]  # The gateway would count them itself.
    task["env"] |= {"ANTHROPIC_BASE_URL": provider.url, "ANTHROPIC_API_KEY": "made-up"}
    task["env"] |= {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "made-up"}

    status = perdure.run({"tasks": {"settle": task}}, code=1)

    assert status.error("settle")["type"] == "LimitExceededError"
    usage = status.task("settle")["usage"]
    assert (provider.count, usage["input_tokens"], usage["cached_tokens"]) == (2, 20, 8)


@pytest.mark.parametrize("retries", ["hook", "middleware"])
def test_a_retry_by_strands_repeats_a_read_and_not_an_effect(perdure, server, retries):
    Provider(server, support=REFUNDING)
    for name in ("lookup_order", "issue_refund"):
        server.tool(name).next(Reply(status=422))

    perdure.run(support_dag(server, "strands", {"retries": retries}))

    assert calls_made(server) == {"lookup_order": 2, "issue_refund": 1}


def test_a_structured_output_replays(perdure, server):
    provider = Provider(server, support=[asks(("Verdict", {"refunded": True}))])
    dag = support_dag(server, "strands", {"typed": True}, retries=1, retry_delay="0s")
    task = dag["tasks"]["settle"]
    task["command"] = ["sh", "-c", '"$@" && test "$PERDURE_ATTEMPT" = 2', "sh", *task["command"]]

    assert perdure.run(dag).task("settle")["output"] == "refunded=True"
    assert provider.turns() == [1]


def test_a_rejected_structured_output_is_not_the_result(perdure, server):
    Provider(server, support=[asks(("Verdict", {"refunded": refunded})) for refunded in (True, False)])
    dag = support_dag(server, "strands", {"typed": True, "gated": ["Verdict"]}, on_interrupt="wait")
    perdure.run(dag, code=3)

    assert perdure.json("reject", "r1-i1", code=3).interrupt["arguments"] == {"refunded": False}

    assert perdure.json("approve", "r1-i2").task("settle")["output"] == "refunded=False"


@pytest.mark.parametrize(("decision", "refunds"), [("approve", 1), ("reject", 0)])
@pytest.mark.parametrize(
    "setup",
    [{"asks_inside": True, "asks_again": "inside"}, {"gated": ["issue_refund"], "asks_again": "hook"}],
    ids=["inside", "hook"],
)
def test_a_second_interrupt_is_a_second_question(perdure, server, setup, decision, refunds):
    provider = Provider(server, support=REFUNDING)
    perdure.run(support_dag(server, "strands", setup, on_interrupt="wait"), code=3)

    second = perdure.json("approve", "r1-i1", code=3).interrupt
    assert (second["tool"], second["arguments"]["arguments"]) == ("again", ORDER)
    assert server.tool("issue_refund").count == 0

    assert perdure.json(decision, "r1-i2").task("settle")["output"] == "Settled."
    assert (provider.turns(), server.tool("issue_refund").count) == ([1, 2, 3], refunds)


def test_a_hook_sees_a_tools_exception_on_a_replay_too(perdure, server):
    provider = Provider(server, support=REFUNDING)
    server.tool("lookup_order").always(Reply(status=404))
    setup = {"gated": ["issue_refund"], "names_errors": True}
    perdure.run(support_dag(server, "strands", setup, on_interrupt="wait"), code=3)

    perdure("approve", "r1-i1")

    assert (provider.turns(), provider.told()[0]) == ([1, 2, 3], "HTTPError")


def test_a_history_that_was_trimmed_after_an_overflow_replays(perdure, server):
    provider = Provider(server, support=REFUNDING)
    server.tool("lookup_order").always(Reply({"history": "long " * 500}))
    too_long = {
        "error": {"code": "context_length_exceeded", "message": "Too long.", "type": "invalid_request_error"}
    }
    provider.once["support", 2] = Reply(too_long, status=400)
    perdure.run(support_dag(server, "strands", {"gated": ["issue_refund"]}, on_interrupt="wait"), code=3)

    assert perdure.json("approve", "r1-i1").task("settle")["output"] == "Settled."

    assert (provider.turns(), calls_made(server)) == ([1, 2, 2, 3], {"lookup_order": 1, "issue_refund": 1})
    assert len(provider.told()[0]) < 1000
