"""A run waits for a person with the process gone, and goes on from where it stopped."""

import json

from dags import REFUND, refund_dag
from postgres import on_both_stores

pytestmark = on_both_stores


def waiting_dag(server, **keys):
    dag = refund_dag(server)
    dag["tools"]["issue_refund"]["approval"] = "always"
    dag["tasks"]["settle"] |= {"on_interrupt": "wait", **keys}
    return dag


def test_a_card_is_charged_once_though_another_process_approves_a_later_tool(perdure, server):
    dag = waiting_dag(server)
    dag["tools"]["lookup_order"]["effect"] = "once"
    paused = perdure.run(dag, code=3)
    assert (paused["state"], paused.task("settle")["output"]) == ("waiting", None)
    assert f"perdure approve {paused.interrupt['id']}" in perdure("inbox").out
    perdure("resume", "r1", code=3)

    done = perdure.json("approve", paused.interrupt["id"], "--note", "checked")

    assert done["state"] == "success"
    assert server.model().turns == [1, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)


def test_edited_arguments_reach_the_tool(perdure, server):
    asked = perdure.run(waiting_dag(server), code=3).interrupt["id"]
    assert "JSON object" in perdure.refusal("approve", asked, "--args", "[1]", code=2)["message"]
    perdure("approve", asked, "--args", json.dumps(REFUND[1] | {"amount": 8.5}))
    assert server.tool("issue_refund").arguments == [REFUND[1] | {"amount": 8.5}]
    assert "edited the arguments" in server.model().requests[-1].results[-1]


def test_of_two_people_who_answer_at_once_one_wins_and_the_other_is_told(perdure, server):
    perdure.serve({"refunds": waiting_dag(server)})
    asked = perdure.json("trigger", "refunds", "--run-id", "r1", "--wait", code=3).interrupt["id"]

    answers = {
        "Ana": perdure.start("approve", asked, "--by", "Ana", "--wait"),
        "Bo": perdure.start("reject", asked, "--by", "Bo", "--wait"),
    }

    results = {name: process.finish(None) for name, process in answers.items()}
    winner, loser = sorted(results, key=lambda name: results[name].code)
    assert (results[winner].code, results[loser].code) == (0, 1)
    assert f"({winner})" in results[loser].err
    assert server.tool("issue_refund").count == (1 if winner == "Ana" else 0)


def test_a_daemon_keeps_the_timeout_of_a_request_from_before_it_started(perdure, server):
    perdure.run(waiting_dag(server, interrupt_timeout="2s", on_interrupt_timeout="reject"), code=None)
    perdure.serve({"other": {"tasks": {"a": {"value": 1}}}})
    perdure.wait_until("settle", "success")
    assert json.loads(server.model().requests[-1].results[-1])["error"] == "rejected"
    assert server.tool("issue_refund").count == 0
