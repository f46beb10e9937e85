"""A `check` settles an unknown outcome before anyone is asked."""

import json
import signal
import sys
from pathlib import Path

import pytest
from dags import agent_dag
from postgres import on_both_stores
from replies import HANG_UP, Reply, asks, says
from waiting import eventually
from waits import follow, kill_and_serve, save, short_lease

BROKEN = Reply("it broke", 500)


def refund_dag(shop, **keys):
    shop.server.model().script(asks(("refund", {"order": "17"})), says("Refunded."))
    keys = {"check": shop.check(), "timeout": "300ms"} | keys
    return agent_dag(shop.server, {"refund": shop.call("refund", **keys)})


def task_dag(shop, **keys):
    return {"tasks": {"settle": shop.task("refund", **{"check": shop.check(), "timeout": "300ms"} | keys)}}


either_kind = pytest.mark.parametrize("make", [refund_dag, task_dag], ids=["tool", "task"])


def verdicts(perdure, task="settle"):
    return [step["check"]["verdict"] for step in perdure.journal(task)["steps"] if step["kind"] == "check"]


@on_both_stores
@pytest.mark.parametrize("reply", [BROKEN, HANG_UP], ids=["500", "hang-up"])
def test_a_call_that_ran_takes_its_result_from_the_check(perdure, shop, reply):
    dag = refund_dag(shop)
    shop.tool("refund").next(shop.commit_then(reply))

    perdure.run(dag)

    model = shop.server.model()
    assert (shop.log, model.turns, model.requests[-1].results) == (["refund 1"], [1, 2], ['{"id":1}'])
    journal = perdure.journal("settle")
    assert (journal["interrupts"], [effect["state"] for effect in journal["effects"]]) == ([], ["done"])
    assert journal["steps"][2]["check"] == {
        "task": "settle",
        "step": 2,
        "verdict": "ran",
        "evidence": 'status 200: [{"id": 1}]',
    }
    assert shop.tool("find").requests[0].method == "GET"
    assert "step 2: ran (status 200" in perdure("journal", "r1", "settle").out


def test_a_tasks_output_is_the_body_unless_there_is_a_result(perdure, shop):
    dag = task_dag(shop, check=shop.check(result=None))
    shop.tool("refund").next(shop.commit_then(BROKEN))

    assert perdure.run(dag).task("settle")["output"] == [{"id": 1}]


@on_both_stores
@either_kind
def test_a_call_that_did_not_run_is_sent_again_under_its_key(perdure, shop, make):
    dag = make(shop)
    shop.tool("refund").next(BROKEN)

    perdure.run(dag)

    first, second = shop.tool("refund").keys
    assert (shop.log, first, verdicts(perdure)[-1]) == (["refund 1"], second, "not_ran")


@either_kind
def test_a_call_that_lands_late_is_not_sent_again(perdure, shop, make):
    dag = make(shop, timeout="1m")
    shop.tool("refund").next(BROKEN)
    shop.tool("find").next(lambda _: shop.commit(shop.tool("refund").requests[0]) and Reply([]))

    perdure.run(dag)

    assert (shop.log, shop.tool("refund").count, verdicts(perdure)) == (["refund 1"], 1, ["not_yet", "ran"])


@pytest.mark.parametrize(
    ("keys", "reply", "said"),
    [
        ({}, Reply("no such page", 404), "status 404: no such page"),
        ({"not_ran_when": None}, Reply([]), "status 200: []"),
        ({"not_ran_when": "reply.status == 200"}, Reply([{"id": 1}]), "both true"),
        ({"ran_when": "reply.body.found"}, Reply("<html>"), "ran_when"),
        ({}, HANG_UP, "GET http"),
    ],
    ids=["mistyped", "no not_ran_when", "contradiction", "another format", "no reply"],
)
def test_a_check_that_cannot_tell_goes_to_a_person_with_what_it_said(perdure, shop, keys, reply, said):
    dag = refund_dag(shop, check=shop.check(tries=2, **keys))
    shop.tool("refund").next(BROKEN)
    shop.tool("find").always(reply)

    stopped = perdure.run(dag, code=1)

    assert stopped.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert "could not tell in 2 tries" in stopped.interrupt["reason"] and said in stopped.interrupt["reason"]
    assert (shop.tool("refund").count, verdicts(perdure)) == (1, ["unclear", "unclear"])
    perdure("resolve", stopped.interrupt["id"], "--not-ran")
    assert shop.log == ["refund 1"]


def test_a_call_that_never_lands_is_not_sent_for_ever(perdure, shop):
    dag = refund_dag(shop, timeout="100ms")
    shop.tool("refund").always(BROKEN)

    failed = perdure.run(dag, code=1)

    assert "was sent 6 times" in failed.error("settle")["message"]
    assert (shop.tool("refund").count, failed["interrupts"]) == (6, [])


@on_both_stores
@either_kind
@pytest.mark.parametrize("has_landed", [True, False])
def test_a_kill_during_the_call_or_its_check_asks_nobody(perdure, shop, make, has_landed):
    save(perdure, False, refunds=make(shop, timeout="2s") | {"id": "refunds"})
    call = shop.hang("refund", commits=has_landed)
    check = shop.tool("find").hold_next()
    daemon = perdure.serve({}, *short_lease(perdure))
    perdure.trigger("refunds")
    call.wait()
    daemon = kill_and_serve(perdure, daemon)
    check.wait()
    kill_and_serve(perdure, daemon)

    assert (perdure.ended()["state"], shop.log) == ("success", ["refund 1"])
    assert perdure.journal("settle")["interrupts"] == []


def test_a_task_that_times_out_succeeds_if_its_call_ran(perdure, shop):
    dag = task_dag(shop)
    shop.hang("refund")

    assert (perdure.run(dag).task("settle")["output"], shop.log) == ({"id": 1}, ["refund 1"])


def checking(perdure):
    def look():
        task = perdure.status().task("settle")
        return task if task["state"] == "up_for_retry" else None

    return eventually(look, "the first check")


@on_both_stores
def test_while_it_checks_only_a_cancel_takes_the_task_away_and_then_asks(perdure, shop):
    save(perdure, True, refunds=refund_dag(shop, timeout="1h"))
    shop.tool("refund").next(BROKEN)
    perdure.trigger("refunds")
    assert "checks whether refund (support) ran" in checking(perdure)["reason"]

    for command in (["clear", "r1"], ["mark", "r1", "settle", "success"]):
        assert "still checking" in perdure.refusal(*command)["message"]
    assert perdure.json("inbox") == []
    stopped = perdure.json("cancel", "r1", "--wait")

    assert (stopped["state"], stopped.interrupt["kind"]) == ("cancelled", "outcome_unknown")
    assert shop.tool("refund").count == 1


def test_a_call_that_a_cancel_cuts_off_is_checked_once(perdure, shop):
    perdure.serve({"refunds": refund_dag(shop, timeout="1h")}, "--grace", "0s")
    hold = shop.hang("refund")
    perdure.trigger("refunds")
    hold.wait()

    stopped = perdure.json("cancel", "r1", "--wait")

    assert (stopped["state"], stopped["interrupts"], verdicts(perdure)) == ("cancelled", [], ["ran"])
    perdure("retry", "r1", "--wait")
    assert shop.log == ["refund 1"]


def test_a_command_gets_the_call_on_its_input(perdure):
    task = {
        "shell": 'echo "$PERDURE_IDEMPOTENCY_KEY" >> paid; kill -9 $$',
        "effect": "once",
        "check": {
            "shell": 'cat > seen; grep -q "$KEY" paid && echo found',
            "env": {"KEY": "{{ call.idempotency_key }}"},
            "ran_when": "reply.exit_code == 0 and reply.body == 'found'",
        },
    }

    assert perdure.run({"tasks": {"pay": task}}).task("pay")["output"] == "found"

    assert [json.loads(perdure.lines("seen")[0])["call"]["idempotency_key"]] == perdure.lines("paid")


def test_a_callback_whose_request_ran_waits_for_its_signal(perdure, shop):
    save(perdure, False, refunds=refund_dag(shop, wait_for={"signal": "refunded", "key": "17"}))
    shop.tool("refund").next(shop.commit_then(BROKEN))
    assert follow(perdure, "refunds", code=3)["interrupts"] == []

    perdure("signal", "refunded", "17", "--payload", "paid")

    assert (shop.log, shop.server.model().requests[-1].results) == (["refund 1"], ['"paid"'])


def test_another_tool_of_the_server_checks_and_undoes_and_the_model_never_sees_it(perdure, server):
    shop = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]
    rules = {
        "check": {
            "tool": "look",
            "args": {"key": "{{ call.idempotency_key }}"},
            "ran_when": "not reply.is_error",
        },
        "undo": {"tool": "set", "args": {"was": "{{ args.then }}"}},
    }
    server.model().script(asks(("buy", {"then": "die"})), says("Bought."))
    dag = agent_dag(server, {})
    dag["tools"] = {"shop": {"mcp": {"command": shop, "tools": {"buy": rules}}}}
    dag["agents"]["support"]["tools"] = ["shop"]

    perdure.run(dag)
    perdure("undo", "r1")

    messages = map(json.loads, perdure.lines("received"))
    calls = [message["params"] for message in messages if message.get("method") == "tools/call"]
    assert [call["name"] for call in calls] == ["buy", "look", "set"]
    assert calls[2]["arguments"] == {"was": "die"}
    assert [tool["function"]["name"] for tool in server.model().requests[0].json["tools"]] == ["buy"]


def test_a_stop_of_the_daemon_leaves_the_check_to_the_next(perdure, shop):
    daemon = save(perdure, True, refunds=refund_dag(shop, timeout="1h"))
    shop.tool("refund").next(BROKEN)
    perdure.trigger("refunds")
    checking(perdure)
    daemon.process.signal(signal.SIGTERM)
    daemon.process.finish(0)
    shop.commit(shop.tool("refund").requests[0])

    perdure("resume", "r1")

    assert shop.log == ["refund 1"]


@pytest.mark.parametrize("body", ["", "<html>Log in</html>"], ids=["empty", "login page"])
def test_a_body_that_is_no_list_has_no_length(perdure, shop, body):
    dag = task_dag(shop, check=shop.check(tries=1, result=None), output="text", timeout="100ms")
    shop.tool("refund").next(BROKEN)
    shop.tool("find").always(Reply(body))

    assert "no JSON list" in perdure.run(dag, code=1).interrupt["reason"]
    assert shop.tool("refund").count == 1


def test_a_child_whose_parent_has_timed_out_finishes_its_check(perdure, shop):
    child = task_dag(shop, timeout="1m")
    save(perdure, False, parent={"timeout": "2s", "tasks": {"call": {"dag": "child"}}}, child=child)
    shop.hang("refund")
    shop.tool("find").next(BROKEN, BROKEN)

    status = follow(perdure, "parent", code=1)

    journal = perdure.journal("settle", status.task("call")["children"][0])
    assert (journal["interrupts"], [effect["state"] for effect in journal["effects"]]) == ([], ["done"])
