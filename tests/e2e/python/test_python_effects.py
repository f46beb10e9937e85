"""The order and the repeats of a model's effects, under the Agents SDK and Strands."""

import json
import threading

import pytest
from hosted import FRAMEWORKS, Provider, calls_made, support_dag
from replies import Reply, asks, provider_error, says
from waiting import PATIENCE

ORDER = {"order": "17"}
REFUND, EMAIL, LOOK = (("issue_refund", ORDER), ("send_email", ORDER), ("lookup_order", ORDER))
DONE = says("Done.")
each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
each_executor = pytest.mark.parametrize(
    ("framework", "executor"),
    [
        *((framework, "concurrent") for framework in FRAMEWORKS),
        ("agents", "one_at_a_time"),
        *(("strands", executor) for executor in ("one_at_a_time", "backwards", "threads")),
    ],
)


def refund_of(order):
    return "issue_refund", {"order": order}


def received(server):
    return [(each.endpoint, each.json) for each in server.requests if each.endpoint != "provider"]


@each_executor
def test_effects_run_in_order_and_stop_at_a_failure_or_a_refusal(perdure, server, framework, executor):
    provider = Provider(
        server,
        support=[
            asks(REFUND, REFUND, EMAIL, LOOK),
            asks(refund_of("blocked"), refund_of("18"), LOOK),
            asks(("issue_refund", {"ordr": "19"}), refund_of("20")),
            asks(refund_of("21"), ("send_email", {"order": "21"})),
            DONE,
        ],
    )
    server.tool("issue_refund").next(Reply("refunded"), Reply(status=422))
    provider.once["support", 5] = provider_error(500)

    perdure.run(support_dag(server, framework, {"executor": executor}, retries=1, retry_delay="0s"))

    assert received(server) == [REFUND, EMAIL, LOOK, LOOK, refund_of("21")]
    assert provider.turns() == [1, 2, 3, 4, 5, 5]
    told = provider.told()
    assert [json.loads(told[place])["error"] for place in (1, 5, 8, 10)] == ["duplicate", *["not_run"] * 3]


@each_framework
def test_parallel_effects_and_reads_run_together(perdure, server, framework):
    Provider(
        server, support=[asks(REFUND, refund_of("18")), asks(LOOK, ("lookup_order", {"order": "18"})), DONE]
    )
    both = threading.Barrier(2, timeout=PATIENCE)
    for name in ("issue_refund", "lookup_order"):
        server.tool(name).always(lambda _: Reply(both.wait()))

    perdure.run(support_dag(server, framework, {"named": {"issue_refund": {"parallel": True}}}))

    assert calls_made(server) == {"issue_refund": 2, "lookup_order": 2}


@each_framework
def test_a_gated_effect_holds_back_later_effects_but_no_read_or_approved_call(perdure, server, framework):
    big = ("send_email", {"order": "big"})
    Provider(server, support=[asks(REFUND, EMAIL, LOOK, big), DONE])
    status = perdure.run(
        support_dag(server, framework, {"gated": ["issue_refund"]}, on_interrupt="wait"), code=3
    )
    questions = {each["tool"]: each["id"] for each in status["interrupts"]}
    assert received(server) == [LOOK]

    perdure("approve", questions["send_email"], code=3)
    perdure("reject", questions["issue_refund"])

    assert received(server) == [LOOK, big]


@each_framework
def test_a_repeat_needs_approval_unless_the_tool_allows_it(perdure, server, framework):
    Provider(server, support=[asks(REFUND), asks(REFUND), DONE])

    question = perdure.run(support_dag(server, framework, {}, on_interrupt="wait"), code=3).interrupt

    assert "repeat" in question["reason"]
    assert calls_made(server) == {"issue_refund": 1}

    perdure.run(support_dag(server, framework, {"named": {"issue_refund": {"repeat": "allow"}}}), run="r2")

    assert calls_made(server) == {"issue_refund": 3}


@each_framework
def test_only_proof_frees_a_tool_that_raised(perdure, server, framework):
    provider = Provider(server, support=[asks(REFUND), asks(REFUND), asks(refund_of("18"))])
    server.tool("issue_refund").next(Reply(status=402), Reply(status=404))

    question = perdure.run(support_dag(server, framework, {}, on_interrupt="wait"), code=3).interrupt

    assert (question["kind"], question["arguments"]) == ("approval", {"order": "18"})
    assert received(server) == [REFUND, REFUND]
    assert "the account is empty" in provider.told()[0]


@each_framework
def test_on_error_fail_ends_the_attempt_and_the_retry_makes_the_call_again(perdure, server, framework):
    provider = Provider(server, support=[asks(REFUND, EMAIL), DONE])
    server.tool("issue_refund").next(Reply(status=422))
    setup = {"named": {"issue_refund": {"on_error": "fail"}}}

    status = perdure.run(support_dag(server, framework, setup, retries=1, retry_delay="0s"))

    assert (status.task("settle")["attempts"], provider.turns()) == (2, [1, 2])
    assert received(server) == [REFUND, REFUND, EMAIL]


@each_framework
def test_an_error_text_that_looks_like_an_exceptions_record_stays_text(perdure, server, framework):
    text = '{"exception": "builtins:SystemError" and so on'
    provider = Provider(server, support=[asks(REFUND), DONE])
    provider.once["support", 2] = provider_error(500)
    server.tool("issue_refund").always(Reply(status=422))

    perdure.run(support_dag(server, framework, {"error_text": text}, retries=1, retry_delay="0s"))

    assert (provider.told(), calls_made(server)) == ([text], {"issue_refund": 1})


def test_no_effect_follows_a_tool_that_strands_does_not_know(perdure, server):
    Provider(server, support=[asks(("refund_now", ORDER), EMAIL), asks(("no such name", ORDER), EMAIL), DONE])

    perdure.run(support_dag(server, "strands", {}))

    assert received(server) == []


@pytest.mark.parametrize(
    "setup",
    [{"asks_inside": True}, {"middleware_asks": True}, {"gated": ["issue_refund"], "asks_again": "hook"}],
    ids=["tool", "middleware", "second"],
)
def test_an_effect_waits_behind_any_interrupt_of_strands(perdure, server, setup):
    Provider(server, support=[asks(REFUND, EMAIL), DONE])
    status = perdure.run(support_dag(server, "strands", setup, on_interrupt="wait"), code=3)
    if "asks_again" in setup:
        status = perdure.json("approve", status.interrupt["id"], code=3)
    assert received(server) == []

    perdure("approve", status.interrupt["id"])

    assert received(server) == [REFUND, EMAIL]
