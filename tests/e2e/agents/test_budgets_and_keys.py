"""Limits, guardrails and tool keys, across real processes."""

import signal

from dags import LOOKUP, agent_dag, refund_dag
from replies import Reply, asks


def test_a_kill_leaves_what_was_left_of_a_limit(perdure, server):
    server.model().script(*[asks(LOOKUP)] * 9)
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}}, limits={"cost": 0.08})
    dag["models"]["main"]["price"] = {"input": 1000, "output": 2000}
    server.tool("lookup_order").next(*[Reply("found")] * 3)
    hold = server.tool("lookup_order").hold_next()
    process = perdure.start_run(dag)
    hold.wait()
    process.signal(signal.SIGKILL)
    process.finish(None)

    status = perdure.json("resume", "r1", code=1)

    assert status.error("settle")["type"] == "LimitExceededError"
    assert server.model().turns == [1, 2, 3, 4, 5]
    assert (status["usage"]["cost"], status["saved"]["cost"]) == (0.08, 0.064)
    assert (
        "Replay saved: 4 model calls, 3 tool calls, 40 tokens in, 12 out, cost 0.064"
        in perdure("status", "r1").out
    )


def test_a_key_holds_across_runs_and_processes(perdure, server):
    dag = refund_dag(server, {"key": "{{ args.order }}"})
    perdure.run(dag)
    perdure.run(dag, run="r2")
    assert "from run r1, task settle, step 4" in perdure("journal", "r2", "settle").out
    server.model().at_turn(2, asks(("issue_refund", {"order": "17", "amount": 5})))

    status = perdure.run(dag, run="r3", code=1)

    assert status.error("settle")["type"] == "UnsupportedToolDeferralError"
    assert "earlier call: run r1, step 4" in perdure("inbox").out
    assert server.tool("issue_refund").count == 1
    perdure("approve", status.interrupt["id"])
    assert [call["amount"] for call in server.tool("issue_refund").arguments] == [850, 5]


def test_runs_that_start_together_act_once_for_a_key(perdure, server):
    perdure.serve({"refunds": refund_dag(server, {"key": "{{ args.order }}"})})
    hold = server.tool("issue_refund").hold_next()
    for number in range(8):
        perdure.trigger("refunds", run=f"r{number}")
    hold.wait()
    hold.release()

    assert {perdure.ended(f"r{number}")["state"] for number in range(8)} == {"success"}
    assert server.tool("issue_refund").count == 1


def test_a_guardrail_is_shown_and_answered_on_the_command_line(perdure, server):
    dag = refund_dag(server, on_interrupt="wait", prompt="Refund \x1b[2Jorder 17.")
    guardrail = {"name": "refunds", "stage": "input", "match": "(?i)refund", "action": "require_approval"}
    dag["agents"]["support"]["guardrails"] = [guardrail | {"reason": "It is about money."}]

    request = perdure.run(dag, code=3).interrupt

    assert request["guardrail"] == {"name": "refunds", "stage": "input", "reason": "It is about money."}
    shown = perdure("inbox").out
    assert "guardrail refunds (support) needs approval" in shown and "order 17." in shown
    assert "\x1b" not in shown
    assert server.requests == []
    assert perdure.json("approve", request["id"])["state"] == "success"
