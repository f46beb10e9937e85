"""A task or a tool waits for a signal, with no process, and each signal goes to one of them."""

import json

import pytest
from dags import agent_dag, posted
from postgres import on_both_stores
from replies import asks, says
from waiting import eventually
from waits import follow, idle, kill_and_serve, paying, save, short_lease, with_and_without_a_daemon

pytestmark = on_both_stores


def order_dag(server, **wait):
    paid = {"wait_for": {"signal": "payment", "key": "{{ params.order }}", **wait}}
    ship = paying(server, "{{ tasks.paid.output }}", depends_on="paid")
    return {"params": {"order": 17}, "tasks": {"paid": paid, "ship": ship}}


def send(perdure, payload, *flags, key="17", code=0):
    return perdure.json("signal", "payment", key, "--payload", json.dumps(payload), *flags, code=code)


def kept(perdure, *filters):
    return [each["payload"] for each in perdure.json("signals", *filters)]


@with_and_without_a_daemon
def test_the_payload_is_the_output(perdure, server, served):
    save(perdure, served, order=order_dag(server))
    waiting = follow(perdure, "order", code=3)
    assert (waiting["state"], waiting["active"]) == ("waiting", False)
    assert waiting["reason"] == 'paid waits for signal payment for the key "17"'
    assert [(wait["kind"], wait["key"]) for wait in waiting.task("paid")["waits"]] == [("signal", "17")]
    assert send(perdure, "of another order", key="18")["state"] == "kept"

    done = send(perdure, {"amount": 85}, "--wait")

    assert (done["state"], done.task("paid")["output"]) == ("success", {"amount": 85})
    assert posted(server, "pay") == [{"amount": 85}]
    assert kept(perdure) == kept(perdure, "payment") == ["of another order"]
    assert kept(perdure, "payment", "17") == []


@with_and_without_a_daemon
def test_early_signals_are_kept_in_order_and_each_id_counts_once(perdure, server, served):
    save(perdure, served, order=order_dag(server))
    states = [send(perdure, payload, "--id", id)["state"] for payload, id in ((1, "a"), (2, "a"), (3, "b"))]
    assert states == ["kept", "duplicate", "kept"]

    follow(perdure, "order", run="r1")
    follow(perdure, "order", run="r2")
    follow(perdure, "order", run="r3", code=3)

    assert send(perdure, 4, "--id", "a")["state"] == "duplicate"
    assert (posted(server, "pay"), kept(perdure)) == ([1, 3], [])


def test_waiters_take_one_each_in_the_order_of_their_coming(perdure, server):
    save(perdure, True, order=order_dag(server))
    for run in ("b", "c", "a"):
        follow(perdure, "order", run=run, code=3)
    perdure("cancel", "c")

    assert [send(perdure, number)["run_id"] for number in (1, 2, 3)] == ["b", "a", None]

    assert [perdure.ended(run).task("paid")["output"] for run in "ba"] == [1, 2]
    assert kept(perdure) == [3]


def test_a_signal_is_kept_only_for_its_time(perdure, server):
    save(perdure, False, order=order_dag(server))
    send(perdure, 1, "--keep", "200ms")
    eventually(lambda: kept(perdure) == [], "the signal to expire")
    follow(perdure, "order", code=3)


@pytest.mark.parametrize(("on_timeout", "state"), [("fail", "failed"), ("skip", "skipped")])
def test_a_timeout_fails_or_skips_and_a_late_signal_is_kept(perdure, server, on_timeout, state):
    save(perdure, True, order=order_dag(server, timeout="300ms", on_timeout=on_timeout))
    perdure.json("trigger", "order", "--run-id", "r1", code=None)

    ended = perdure.ended()

    assert ended.states["paid"] == state
    assert "no signal payment" in (ended.task("paid")["reason"] or ended.error("paid")["message"])
    assert send(perdure, "late")["state"] == "kept"
    assert posted(server, "pay") == []
    perdure("retry" if on_timeout == "fail" else "clear", "r1", "--wait")
    assert posted(server, "pay") == ["late"]


def test_a_signal_after_the_timeout_is_late_though_no_daemon_saw_the_time_pass(perdure, server):
    save(perdure, False, order=order_dag(server, timeout="1s"))
    send(perdure, "clock", "--keep", "1h", key="other")
    follow(perdure, "order", code=3)
    send(perdure, "clock", "--keep", "1s", key="18")
    eventually(lambda: kept(perdure, "payment", "18") == [], "a second to pass")

    assert send(perdure, "late")["state"] == "kept"

    assert perdure.json("resume", "r1", code=1).error("paid")["type"] == "TimeoutError"


def test_a_signal_that_was_received_survives_retry_and_clear(perdure, server):
    dag = order_dag(server)
    save(perdure, False, order=dag)
    send(perdure, 1)
    send(perdure, 2)
    follow(perdure, "order")
    dag["tasks"]["paid"]["wait_for"]["timeout"] = "1h"
    save(perdure, False, order=dag)

    assert perdure.json("clear", "r1").task("paid")["output"] == 1
    assert perdure.json("clear", "r1", "--repeat-effects").task("paid")["output"] == 1
    assert kept(perdure) == [2]
    assert perdure.json("clear", "r1", "paid", "--repeat-effects=paid").task("paid")["output"] == 2


def test_an_acknowledged_signal_and_a_wait_outlive_a_kill(perdure, server):
    daemon = perdure.serve({"order": order_dag(server)}, *short_lease(perdure))
    follow(perdure, "order", code=3)
    send(perdure, "early", "--id", "e", key="18")

    kill_and_serve(perdure, daemon)

    assert send(perdure, "again", "--id", "e", key="18")["state"] == "duplicate"
    follow(perdure, "order", "--param", "order=18", run="r2")
    send(perdure, "in time", "--wait")
    assert posted(server, "pay") == ["early", "in time"]


def listening_dag(server, **wait):
    listen = {"wait_for": {"signal": "reply", "key": "{{ args.ticket }}", **wait}}
    dag = agent_dag(server, {"mail": {}})
    dag["tools"]["listen"] = {"parameters": {"type": "object"}, **listen}
    dag["agents"]["support"]["tools"].append("listen")
    return dag


LISTEN = ("listen", {"ticket": 7})


def test_a_model_may_wait_again_and_again_and_pays_for_no_answer_twice(perdure, server):
    server.model().script(asks(("mail", {}), LISTEN), asks(LISTEN), says("Done."))
    save(perdure, False, refunds=listening_dag(server))
    assert follow(perdure, "refunds", code=3)["interrupts"] == []

    assert perdure.json("signal", "reply", "7", "--payload", "Yes", code=3)["interrupts"] == []
    done = perdure.json("signal", "reply", "7", "--payload", "Thanks")

    assert done.task("settle")["attempts"] == 1
    assert (server.model().turns, server.tool("mail").count) == ([1, 2, 3], 1)
    assert server.model().requests[-1].results[1:] == ['"Yes"', '"Thanks"']


def test_after_a_clear_a_call_in_other_words_takes_the_same_signal(perdure, server):
    server.model().script(asks(LISTEN), says("Done."))
    save(perdure, False, refunds=listening_dag(server))
    perdure("signal", "reply", "7", "--payload", "Yes")
    follow(perdure, "refunds")
    server.model().script(asks(("listen", {"ticket": "7", "why": "to be sure"})), says("Done."))

    perdure("clear", "r1")

    assert server.model().requests[-1].results == ['"Yes"']


def test_a_model_is_told_of_a_timeout_and_the_effect_after_it_does_not_run(perdure, server):
    server.model().script(asks(LISTEN, ("mail", {})), says("Gave up."))
    save(perdure, True, refunds=listening_dag(server, timeout="200ms"))
    perdure.json("trigger", "refunds", "--run-id", "r1", code=None)

    assert perdure.ended()["state"] == "success"

    assert [json.loads(told)["error"] for told in server.model().requests[-1].results] == [
        "timeout",
        "not_run",
    ]
    assert server.tool("mail").count == 0


def test_each_instance_waits_for_its_own(perdure, server):
    each = {"for_each": ["a", "b"], "wait_for": {"signal": "payment", "key": "{{ item }}"}}
    save(perdure, True, order={"tasks": {"each": each}})
    follow(perdure, "order", code=3)
    send(perdure, "for b", key="b")
    assert idle(perdure).task("each")["instance_counts"] == {"waiting": 1, "success": 1}
    assert send(perdure, "for a", "--wait", key="a").task("each")["output"] == ["for a", "for b"]


def test_a_secret_in_a_payload_is_not_stored(perdure, server):
    dag = order_dag(server)
    dag["tasks"]["ship"] = {"command": ["true"], "env": {"KEY": "{{ secrets.SHOP_KEY }}"}}
    perdure.serve({"order": dag}, env={"SHOP_KEY": "s3cret-of-the-shop"})

    send(perdure, {"key": "s3cret-of-the-shop"})

    assert kept(perdure) == [{"key": "***[masked:SHOP_KEY]"}]


@pytest.mark.parametrize(
    ("args", "told"),
    [
        (("pay ment",), "not a valid name"),
        (("payment", "k" * 1025), "1024 bytes"),
        (("payment", "--payload", '{"amount": 85'), "begins like JSON"),
        (("payment", "--keep", "2 years"), "keep"),
        (("payment", "--keep", "366d"), "up to"),
        (("payment", "--id", ""), "is empty"),
    ],
)
def test_a_bad_signal_is_refused_with_its_cause(perdure, args, told):
    assert told in perdure.refusal("signal", *args, code=2)["message"]
    assert kept(perdure) == []
