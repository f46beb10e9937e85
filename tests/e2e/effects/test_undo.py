"""Which effects an undo takes back, in what order, and where it asks."""

import json

import pytest
from dags import agent_dag
from postgres import on_both_stores
from replies import Reply, asks, says
from undoing import REFUSED, UNDONE, answer
from waiting import eventually
from waits import follow, idle, kill_and_serve, save, short_lease

BROKEN = Reply("it broke", 500)


def order_dag(shop, fails=True, **changes):
    tasks = {
        "charge": shop.task("charge"),
        "reserve": shop.task("reserve", depends_on="charge"),
        "ship": shop.task("ship", undone=False, depends_on="reserve"),
    }
    for task, keys in changes.items():
        tasks[task] |= keys
    if fails:
        shop.tool("ship").next(REFUSED)
    return {"id": "order", "on_failure": "undo", "tasks": tasks}


@on_both_stores
def test_a_failed_run_is_undone_the_latest_first(perdure, shop):
    dag = order_dag(shop) | {"notify": [{"on": ["run_failed", "undo"], "http": shop.tool("told").url}]}

    failed = perdure.run(dag, code=1)

    assert shop.log == UNDONE
    assert failed.states == {
        "charge": "cancelled",
        "reserve": "cancelled",
        "ship": "failed",
        "@undo": "success",
    }
    assert (failed["state"], failed["undo"]["state"], failed["undo"]["cause"]) == (
        "failed",
        "done",
        "failure",
    )
    assert [effect["state"] for effect in failed["undo"]["effects"]] == ["undone", "undone"]
    assert perdure.journal("charge")["effects"][0]["state"] == "undone"
    assert len({*shop.tool("charge").keys, *shop.tool("undo_charge").keys}) == 2
    told = shop.tool("told").arguments
    assert [event["type"] for event in told] == ["undo", "run_failed"]
    assert (
        all("2 effects undone" in event["message"] for event in told) and "in task ship" in told[1]["message"]
    )
    assert "undone: charge in step 1 of charge" in perdure("status", "r1", code=None).out
    assert "undo_noted" in perdure("export", "r1").out
    perdure("verify", "r1")


def test_it_waits_until_the_retries_are_used_up(perdure, shop):
    perdure.run(order_dag(shop, ship={"retries": 1, "retry_delay": 0}))

    assert shop.log == ["charge 1", "reserve 1", "ship 1"]


def test_a_deferral_is_not_undone_and_a_rejection_that_fails_the_run_is(perdure, shop):
    shop.server.model().script(asks(("charge", {})), asks(("ship", {})), Reply("no", 400))
    tools = {"charge": shop.call("charge"), "ship": shop.call("ship", approval="always")}
    deferred = perdure.run(agent_dag(shop.server, tools) | {"on_failure": "undo"}, code=1)
    assert (shop.log, "undo" in deferred) == (["charge 1"], False)

    perdure("reject", deferred.interrupt["id"], code=1)

    assert shop.log == ["charge 1", "undo charge 1"]


@pytest.mark.parametrize("checked", [True, False])
def test_a_run_that_times_out_settles_its_call_and_is_undone(perdure, shop, checked):
    dag = order_dag(shop, reserve={"check": shop.check() if checked else None}) | {"timeout": "1s"}
    shop.hang("reserve")

    ended = perdure.run(dag, code=1)
    if not checked:
        assert shop.log == ["charge 1", "reserve 1"]
        ended = perdure.json("resolve", ended.interrupt["id"], "--ran", "--output", '{"id": 1}', code=1)

    assert (shop.log, ended["state"], ended["failure"]["type"]) == (UNDONE, "failed", "TimeoutError")


@on_both_stores
@pytest.mark.parametrize(
    ("choice", "log", "state"),
    [("keep", UNDONE[2:], "done"), ("undone", UNDONE[2:], "done"), ("stop", [], "stopped")],
)
def test_goods_that_were_shipped_are_not_refunded_unasked(perdure, shop, choice, log, state):
    perdure.run(order_dag(shop, fails=False))

    waiting = perdure.json("undo", "r1", code=3)
    assert "task ship has no `undo`" in waiting.interrupt["question"] and len(shop.log) == 3
    ended = answer(perdure, waiting, choice, code=None)

    assert (shop.log[3:], ended["undo"]["state"]) == (log, state)
    assert ended["state"] == ("success" if choice == "stop" else "cancelled")


def stop_at_ship(perdure):
    def questions():
        return [each for each in perdure.json("inbox") if "task ship" in each["question"]]

    [question] = eventually(questions, "the question about ship")
    perdure("answer", question["id"], "--value", "stop", "--wait", code=1)


@on_both_stores
def test_an_answer_that_it_was_undone_by_hand_holds_when_the_undo_turns_to_later_effects(perdure, shop):
    perdure.serve({"order": order_dag(shop, fails=False, charge={"undo": None})})
    follow(perdure, "order")
    perdure("undo", "r1", "charge", code=None)
    [question] = eventually(lambda: perdure.json("inbox"), "the question about charge")
    perdure("cancel", "r1", "--undo", code=None)

    perdure("answer", question["id"], "--value", "undone", code=None)
    stop_at_ship(perdure)

    assert perdure.journal("charge")["effects"][0]["state"] == "undone"


def test_an_undo_that_is_on_its_way_is_noted_when_the_undo_turns_to_later_effects(perdure, shop):
    perdure.serve({"order": order_dag(shop, fails=False)})
    follow(perdure, "order")
    hold = shop.tool("undo_charge").hold_next()
    perdure("undo", "r1", "charge", code=None)
    hold.wait()
    perdure("cancel", "r1", "--undo", code=None)

    hold.release()
    stop_at_ship(perdure)

    assert perdure.journal("charge")["effects"][0]["state"] == "undone"
    assert shop.standing == ["reserve 1", "ship 1"]


def test_a_second_request_asks_again_and_undoes_nothing_twice(perdure, shop):
    dag = order_dag(shop, fails=False, charge={"undo": None}, ship={"undo": "keep"})
    perdure.run(dag)
    answer(perdure, perdure.json("undo", "r1", code=3), "stop")
    dag["tasks"]["charge"]["undo"] = shop.undo("charge")
    perdure.write(dag)

    ended = perdure.json("undo", "r1")
    perdure("undo", "r1")

    assert shop.log[3:] == UNDONE[2:]
    assert ended["undo"]["message"] == "2 effects undone, 1 kept"


def test_an_undo_for_another_receiver_is_not_used(perdure, shop):
    dag = {"tasks": {"charge": shop.task("charge", undone=False)}}
    perdure.run(dag)
    dag["tasks"]["charge"] = shop.task("other_charge")
    perdure.write(dag)

    assert "has no `undo`" in perdure.json("undo", "r1", code=3).interrupt["question"]


def test_a_call_that_broke_off_is_settled_first(perdure, shop):
    dag = order_dag(shop, fails=False)
    shop.tool("ship").next(Reply("conflict", 409))

    waiting = perdure.run(dag, code=3)
    assert "task ship may or may not have run" in waiting.interrupt["question"] and len(shop.log) == 2
    answer(perdure, waiting, "not_ran")

    assert shop.log == UNDONE


def test_a_call_that_broke_off_and_is_kept_is_checked_before_a_retry_can_repeat_it(perdure, shop):
    dag = order_dag(shop, fails=False, reserve={"check": shop.check(), "undo": "keep"})
    dag["tasks"]["reserve"]["http"]["body"] = {"for": "{{ tasks.charge.output.id }}"}
    shop.tool("reserve").next(shop.commit_then(Reply("conflict", 409)))
    perdure.run(dag, code=1)

    retried = perdure.json("retry", "r1", code=None)

    assert retried.interrupt["kind"] == "approval"
    assert shop.standing == ["reserve 1", "charge 2"]


def test_its_check_settles_a_call_that_broke_off(perdure, shop):
    dag = order_dag(shop, reserve={"check": shop.check()})
    shop.tool("reserve").next(shop.commit_then(Reply("conflict", 409)))

    perdure.run(dag, code=1)

    assert shop.log == UNDONE


@pytest.mark.parametrize(("failure", "sends"), [(Reply("no", 403), 1), (Reply("no", 409), 1), (REFUSED, 3)])
def test_it_stops_at_an_undo_that_fails(perdure, shop, failure, sends):
    dag = order_dag(shop)
    shop.tool("undo_reserve").next(*[failure] * sends)

    waiting = perdure.run(dag, code=3)
    assert f"status {failure.status}" in waiting.interrupt["question"]
    assert (shop.log, shop.tool("undo_reserve").count) == (UNDONE[:2], sends)
    assert "being undone" in perdure.refusal("retry", "r1")["message"]
    answer(perdure, waiting, "retry")

    assert (shop.log, len(set(shop.tool("undo_reserve").keys))) == (UNDONE, 1)


def test_an_undo_whose_template_fails_asks(perdure, shop):
    dag = order_dag(shop)
    shop.tool("reserve").next(shop.commit_then(Reply({"number": 1})))

    assert "cannot be made: result.id" in perdure.run(dag, code=3).interrupt["question"]


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_an_undo_may_need_approval(perdure, shop, verb):
    dag = order_dag(shop, reserve={"undo": shop.undo("reserve", approval="result.id == 1")})
    asked = perdure.run(dag, code=3).interrupt
    assert asked["arguments"]["undo"]["url"].endswith("/undo_reserve/1")
    assert (
        "no arguments to edit" in perdure.refusal("approve", asked["id"], "--args", "{}", code=2)["message"]
    )

    perdure(verb, asked["id"], code=1)

    assert shop.log == (UNDONE if verb == "approve" else UNDONE[:2])


def test_the_approvers_of_a_call_answer_for_its_undo(perdure, shop):
    dag = order_dag(shop, reserve={"undo": None, "approvers": ["token:ann"]})

    asked = perdure.run(dag, code=3).interrupt

    assert perdure.refusal("answer", asked["id"], "--value", "keep")["type"] == "ForbiddenError"


@on_both_stores
@pytest.mark.parametrize("checked", [True, False])
def test_a_kill_during_an_undo_does_not_send_it_twice(perdure, shop, checked):
    undo = shop.undo("reserve", check=shop.check() if checked else None)
    daemon = perdure.serve({"order": order_dag(shop, reserve={"undo": undo})}, *short_lease(perdure))
    hold = shop.hang("undo_reserve")
    perdure.trigger("order")
    hold.wait()
    kill_and_serve(perdure, daemon)

    if not checked:
        asked = idle(perdure).interrupt
        assert (asked["kind"], shop.log) == ("outcome_unknown", UNDONE[:3])
        perdure("resolve", asked["id"], "--ran")

    assert (perdure.ended()["undo"]["state"], shop.log) == ("done", UNDONE)


def test_a_run_cannot_go_on_past_an_undo_that_was_cut_off(perdure, shop):
    dag = order_dag(shop)
    shop.tool("undo_reserve").next(shop.commit_then(BROKEN))
    asked = perdure.run(dag, code=3).interrupt["id"]
    assert perdure.json("cancel", "r1")["state"] == "failed"
    perdure("resolve", asked, "--ran", code=1)

    for command in (["retry", "r1"], ["clear", "r1"], ["mark", "r1", "ship", "success"]):
        assert "was cut off" in perdure.refusal(*command)["message"]
    perdure("undo", "r1", "reserve")
    perdure("retry", "r1")

    assert shop.standing == ["charge 1", "reserve 2", "ship 1"]


@on_both_stores
def test_cancel_with_undo_lets_the_running_call_end_first(perdure, shop):
    save(perdure, True, order=order_dag(shop, fails=False))
    hold = shop.tool("reserve").hold_next()
    perdure.trigger("order")
    hold.wait()
    assert "has not ended" in perdure.refusal("undo", "r1")["message"]
    planned = perdure.json("cancel", "r1", "--undo", "--dry-run")["undo"]
    assert [(effect["task"], effect["plan"]) for effect in planned] == [
        ("reserve", "undo"),
        ("charge", "undo"),
    ]

    perdure("cancel", "r1", "--undo")
    hold.release()

    assert (perdure.ended()["state"], shop.log) == ("cancelled", UNDONE)


def test_a_dry_run_sends_nothing_and_says_what_would_happen(perdure, shop):
    dag = order_dag(shop, fails=False, reserve={"undo": shop.undo("reserve", approval="always")})
    before = perdure.run(dag)

    planned = perdure.json("undo", "r1", "--dry-run")["undo"]

    assert [(each["task"], each["plan"]) for each in planned] == [
        ("ship", "ask"),
        ("reserve", "approval"),
        ("charge", "undo"),
    ]
    assert "/undo_charge/1" in perdure("undo", "r1", "--dry-run").out
    assert (len(shop.log), perdure.status()["tasks"]) == (3, before["tasks"])


def test_an_undo_sees_what_its_call_saw_however_often_the_task_was_cleared(perdure, shop):
    undo = {
        "shell": "cat >> undone; echo >> undone; echo $ORDER >> orders",
        "env": {"ORDER": "{{ tasks.pick.output }}"},
    }
    charge = shop.task("charge", "{{ tasks.pick.output }}", depends_on="pick", undo=undo)
    perdure.run({"tasks": {"pick": {"value": "A"}, "charge": charge}})
    perdure.clear({"tasks": {"pick": {"value": "B"}, "charge": charge}}, "--repeat-effects")

    perdure("undo", "r1")

    assert perdure.lines("orders") == ["B", "A"]
    seen = [json.loads(line) for line in perdure.lines("undone") if line]
    assert [each["result"] for each in seen] == [{"id": 2}, {"id": 1}]
    assert [each["call"]["idempotency_key"] for each in seen] == shop.tool("charge").keys[::-1]


def keyed_dag(shop):
    shop.server.model().script(asks(("refund", {"order": "17"})), says("Refunded."))
    return agent_dag(shop.server, {"refund": shop.call("refund", key="{{ args.order }}")})


@on_both_stores
@pytest.mark.parametrize("purged", [False, True])
def test_the_key_of_an_undone_call_is_free(perdure, shop, purged):
    dag = keyed_dag(shop)
    perdure.run(dag)
    perdure("undo", "r1")
    if purged:
        perdure("purge", "r1", "--yes")

    perdure.run(dag, run="r2")

    assert shop.standing == ["refund 2"]


@on_both_stores
def test_it_asks_before_it_undoes_what_another_run_has_reused(perdure, shop):
    dag = keyed_dag(shop)
    perdure.run(dag)
    perdure.run(dag, run="r2")
    assert perdure.json("undo", "r1", "--dry-run")["undo"][0]["reason"] == "run r2 has reused its result"

    waiting = perdure.json("undo", "r1", code=3)
    assert "Run r2 has reused" in waiting.interrupt["question"] and shop.log == ["refund 1"]
    answer(perdure, waiting, "undo")

    assert shop.standing == []


def test_no_run_reuses_a_result_while_it_is_being_undone(perdure, shop):
    save(perdure, True, refunds=keyed_dag(shop))
    perdure.trigger("refunds", "--wait")
    hold = shop.tool("undo_refund").hold_next()
    perdure("undo", "r1")
    hold.wait()

    assert perdure.trigger("refunds", "--wait", run="r2", code=1).interrupt["kind"] == "approval"


def test_an_undo_on_request_is_no_second_ending(perdure, shop):
    dag = order_dag(shop) | {
        "on_failure": None,
        "notify": [{"on": "run_failed", "http": shop.tool("told").url}],
    }
    follower = {"triggers": {"t": {"run": {"dag": "order", "state": "failed"}}}, "tasks": {"v": {"value": 1}}}
    save(perdure, True, order=dag, follower=follower)
    perdure.trigger("order", "--wait", code=1)
    perdure("undo", "r1", "--wait")

    shop.tool("ship").next(REFUSED)
    perdure.trigger("order", "--wait", run="r2", code=1)

    eventually(lambda: "r2" in [event["run_id"] for event in shop.tool("told").arguments], "the second event")
    eventually(lambda: len(perdure.runs("--dag", "follower")) >= 2, "the second follower")
    assert (shop.tool("told").count, len(perdure.runs("--dag", "follower"))) == (2, 2)


def test_a_call_keeps_its_place_in_the_order_when_it_is_settled(perdure, shop):
    shop.server.model().script(asks(("charge", {})), asks(("ship", {})), says("Sent."))
    tools = {"charge": shop.call("charge", check=shop.check()), "ship": shop.call("ship", undone=False)}
    shop.tool("charge").next(shop.commit_then(Reply("conflict", 409)))
    perdure.run(agent_dag(shop.server, tools))

    waiting = perdure.json("undo", "r1", code=3)

    assert "ship in step 4" in waiting.interrupt["question"] and shop.log == ["charge 1", "ship 1"]
    answer(perdure, waiting, "keep")
    assert shop.standing == ["ship 1"]


def test_a_call_that_was_objected_to_need_not_wait_to_land(perdure, shop):
    dag = order_dag(shop, fails=False, ship={"check": shop.check()})
    shop.tool("ship").next(Reply("conflict", 409))

    perdure.run(dag, code=1)

    assert shop.log == UNDONE


def test_a_lost_result_does_not_go_into_an_undo(perdure, shop):
    undo = {"http": shop.tool("undo_charge").url + "/{{ result }}"}
    dag = {"tasks": {"charge": shop.task("charge", output="text", undo=undo)}}
    shop.tool("charge").next(shop.commit_then(BROKEN))
    perdure("resolve", perdure.run(dag, code=1).interrupt["id"], "--ran")

    assert "cannot be made" in perdure.json("undo", "r1", code=3).interrupt["question"]


def test_work_that_was_marked_as_done_is_not_passed_unasked(perdure, shop):
    perdure.run(order_dag(shop) | {"on_failure": None}, code=1)
    perdure("mark", "r1", "ship", "success")
    assert "marked as done" in perdure("undo", "r1", "--dry-run").out

    waiting = perdure.json("undo", "r1", code=3)
    assert "task ship was marked as done" in waiting.interrupt["question"] and len(shop.log) == 2

    assert (answer(perdure, waiting, "undone").states["ship"], shop.log) == ("cancelled", UNDONE)


def test_a_command_is_not_given_a_result_with_a_masked_secret(perdure):
    env = {"TOKEN": "{{ secrets.TOKEN }}"}
    task = {"shell": "echo $TOKEN", "env": env, "effect": "once", "undo": {"shell": "cat > undone"}}
    perdure.env["TOKEN"] = "the-value-of-the-token"
    perdure.run({"tasks": {"book": task}})

    assert "cannot be made" in perdure.json("undo", "r1", code=3).interrupt["question"]
    assert perdure.lines("undone") == []
