"""An approval that nobody is set up to answer fails its task at once, and loses nothing."""

import pytest
from dags import LOOKUP, REFUND, add_specialist, agent_dag, noting, refund_dag
from postgres import on_both_stores
from replies import asks, says

pytestmark = on_both_stores


def test_a_gated_refund_fails_fast_and_goes_through_once_the_gate_is_removed(perdure, server):
    dag = refund_dag(server, {"approval": "args.amount > 100"}, retries=3)
    dag["tasks"]["report"] = noting("report", depends_on="settle")
    model, lookup, refund = server.model(), server.tool("lookup_order"), server.tool("issue_refund")

    status = perdure.run(dag, code=1)

    assert status.states == {"settle": "failed", "report": "upstream_failed"}
    assert (status.task("settle")["attempts"], status.task("settle")["output"]) == (1, None)
    error = status.error("settle")
    assert (error["type"], error["retryable"]) == ("UnsupportedToolDeferralError", False)
    assert "issue_refund (support)" in error["message"]
    assert "perdure clear r1 settle" in error["message"]
    assert (model.turns, lookup.count, refund.count, perdure.lines("ran")) == ([1, 2], 1, 0, [])
    assert [name for name, _ in perdure.steps("settle")] == ["main", "lookup_order", "main", "issue_refund"]

    del dag["tools"]["issue_refund"]["approval"]
    status = perdure.clear(dag, "settle")

    assert status.states == {"settle": "success", "report": "success"}
    assert status.task("settle")["output"] == "Refunded."
    assert (model.turns, lookup.count, refund.arguments) == ([1, 2, 2, 3], 1, [REFUND[1]])
    assert perdure.steps("settle") == [
        ("main", "replayed"),
        ("lookup_order", "replayed"),
        ("main", "superseded"),
        ("issue_refund", "superseded"),
        ("main", "live"),
        ("issue_refund", "live"),
        ("main", "live"),
    ]
    assert perdure.json("inbox") == []


def test_a_gate_in_an_inner_agent_leaves_the_outer_model_no_result(perdure, server):
    dag = agent_dag(server, {"history": {"effect": "read"}, "lookup": {"approval": "always"}}, retries=3)
    add_specialist(server, dag, "history", "lookup")
    dag["tasks"]["report"] = noting("report", depends_on="settle")
    outer, inner = server.model(), server.model("inner")
    outer.script(asks(("specialist", {"input": "What about 17?"})), says("Done."))
    inner.script(asks(("history", {})), asks(("lookup", {"order": "17"})), says("It was paid."))

    status = perdure.run(dag, code=1)

    assert status.states == {"settle": "failed", "report": "upstream_failed"}
    assert (status.task("settle")["attempts"], status.task("settle")["output"]) == (1, None)
    assert status.error("settle")["type"] == "UnsupportedToolDeferralError"
    assert "lookup (specialist)" in status.error("settle")["message"]
    assert (outer.turns, inner.turns, server.tool("lookup").count) == ([1], [1, 2], 0)

    del dag["tools"]["lookup"]["approval"]
    assert perdure.clear(dag, "settle").task("settle")["output"] == "Done."

    assert [request.results for request in outer.requests] == [[], ["It was paid."]]
    assert inner.turns == [1, 2, 2, 3]
    assert inner.requests[0].json["messages"][-1] == {"role": "user", "content": "What about 17?"}
    assert (server.tool("history").count, server.tool("lookup").count) == (1, 1)


def test_the_request_stays_in_the_inbox(perdure, server):
    status = perdure.run(refund_dag(server, {"approval": "args.amount > 100"}), code=1)

    expected = {
        "kind": "approval",
        "run_id": "r1",
        "task": "settle",
        "agent": "support",
        "tool": "issue_refund",
        "arguments": REFUND[1],
        "reason": "args.amount > 100",
    }
    assert expected.items() <= status.interrupt.items()
    assert perdure.json("inbox") == [status.interrupt]
    assert perdure.json("inbox", "--dag", "another") == []
    assert "issue_refund (support) needs approval" in perdure("inbox").out
    assert perdure.refusal("resolve", status.interrupt["id"], "--not-ran")["type"] == "ConflictError"
    assert server.tool("issue_refund").count == 0


def test_no_call_of_the_answer_starts_and_every_waiting_tool_is_named(perdure, server):
    gated = {"approval": "always"}
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}, "issue_refund": gated, "send_email": gated})
    server.model().script(asks(LOOKUP, REFUND, ("send_email", {})))

    status = perdure.run(dag, code=1)

    assert "issue_refund (support)" in status.error("settle")["message"]
    assert "send_email (support)" in status.error("settle")["message"]
    assert len({interrupt["id"] for interrupt in status["interrupts"]}) == 2
    assert [request.endpoint for request in server.requests] == ["main"]


def test_retry_withdraws_the_request_and_asks_again_from_that_answer(perdure, server):
    first = perdure.run(refund_dag(server, {"approval": "always"}), code=1).interrupt

    second = perdure.json("retry", "r1", code=1).interrupt

    assert second["id"] != first["id"]
    assert perdure.json("inbox") == [second]
    assert server.model().turns == [1, 2, 2]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 0)


@pytest.mark.parametrize(
    ("condition", "refunds"), [("args.amount > 850", 1), ("args.amount >= 850", 0), ("args.missing > 1", 0)]
)
def test_only_a_condition_that_is_false_lets_the_call_through(perdure, server, condition, refunds):
    dag = agent_dag(server, {"issue_refund": {"approval": condition}})
    server.model().script(asks(REFUND), says("Refunded."))

    status = perdure.run(dag, code=1 - refunds)

    assert (server.tool("issue_refund").count, len(status["interrupts"])) == (refunds, 1 - refunds)


def test_arguments_are_checked_before_anyone_is_asked(perdure, server):
    dag = refund_dag(server, {"approval": "always"})
    server.model().script(asks(("issue_refund", {"order": "17"})), says("I cannot."))

    assert perdure.run(dag)["interrupts"] == []
    assert "amount" in server.model().requests[1].results[0]
