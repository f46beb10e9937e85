"""A task or a tool runs another DAG. The child acts once, and follows its parent."""

import json
import signal

import pytest
from dags import agent_dag, posted, refund_dag
from postgres import on_both_stores
from replies import Reply, asks, says
from waiting import eventually
from waits import follow, idle, kill_and_serve, paying, save, short_lease, with_and_without_a_daemon

pytestmark = on_both_stores

PARENT = {"tasks": {"vendor": {"dag": "pay_vendor", "params": {"invoice": "A-17"}}}}


def vendor_dag(server, **first_tasks):
    pay = paying(server, "{{ params.invoice }}", depends_on=list(first_tasks), output="none")
    return {
        "params": {"invoice": None},
        "output": "paid {{ params.invoice }}",
        "tasks": first_tasks | {"pay": pay},
    }


def child_of(perdure, task="vendor"):
    return eventually(lambda: perdure.status().task(task).get("children"), "the child")[0]


def sleeping_child(perdure):
    child = child_of(perdure)
    eventually(lambda: perdure.runs().get(child) == "waiting", "the child to sleep")
    return child


@with_and_without_a_daemon
def test_its_output_is_the_dags_and_it_knows_its_parent(perdure, server, served):
    save(perdure, served, parent=PARENT, pay_vendor=vendor_dag(server, nap={"sleep": "100ms"}))

    done = follow(perdure, "parent", "--date", "2020-03-01")

    child = perdure.status(child_of(perdure))
    assert done.task("vendor")["output"] == child["output"] == "paid A-17"
    assert (child["parent"], child["date"]) == ({"run_id": "r1", "task": "vendor"}, "2020-03-01")
    assert posted(server, "pay") == ["A-17"]


def test_without_an_output_it_gives_its_last_tasks(perdure):
    one = {"tasks": {"a": {"value": 1}, "b": {"value": 2, "depends_on": "a"}}}
    two = {"id": "two", "tasks": one["tasks"] | {"c": {"value": 3}}}
    save(
        perdure, False, parent={"tasks": {"x": {"dag": "one"}, "y": {"dag": "two"}}}, one=one, other_name=two
    )
    done = follow(perdure, "parent")
    assert (done.task("x")["output"], done.task("y")["output"]) == (2, {"b": 2, "c": 3})


def test_an_output_that_cannot_be_made_fails_the_run(perdure):
    save(
        perdure,
        False,
        job={"output": "{{ tasks.a.output.total + 1 }}", "tasks": {"a": {"value": {"total": []}}}},
    )
    assert "the DAG's output" in follow(perdure, "job", code=1)["failure"]["message"]


@with_and_without_a_daemon
def test_its_failure_reaches_the_parent_and_a_retry_finds_the_same_child(perdure, server, served):
    child = vendor_dag(server)
    child["tasks"]["mail"] = {"shell": "test -e mended", "depends_on": "pay"}
    save(perdure, served, parent=PARENT, pay_vendor=child)
    error = follow(perdure, "parent", code=1).error("vendor")
    assert (error["type"], "in task mail" in error["message"]) == ("ChildRunError", True)
    perdure.write("", "dags/mended")

    done = perdure.json("retry", "r1", "--wait")

    assert (len(done.task("vendor")["children"]), len(perdure.runs())) == (1, 2)
    assert posted(server, "pay") == ["A-17"]


def test_a_tasks_retries_never_repeat_a_call_of_the_child_that_may_have_acted(perdure):
    child = {"tasks": {"pay": {"shell": "echo paid >> ../ran; false", "effect": "once"}}}
    parent = {"tasks": {"vendor": {"dag": "child", "retries": 2, "retry_delay": 0}}}
    save(perdure, False, parent=parent, child=child)
    assert follow(perdure, "parent", code=1).task("vendor")["attempts"] == 1
    assert perdure.lines("ran") == ["paid"]


def test_a_tasks_retries_reach_a_child_whose_failure_was_harmless(perdure, server):
    parent = {"tasks": {"vendor": PARENT["tasks"]["vendor"] | {"retries": 1, "retry_delay": 0}}}
    save(perdure, False, parent=parent, pay_vendor=vendor_dag(server))
    server.tool("pay").next(Reply(status=429))
    assert follow(perdure, "parent").task("vendor")["attempts"] == 2


def test_a_clear_reaches_the_child_which_takes_its_new_file_and_repeats_no_effect(perdure, server):
    child = vendor_dag(server)
    save(perdure, False, parent=PARENT, pay_vendor=child)
    follow(perdure, "parent")
    save(perdure, False, pay_vendor=child | {"output": "settled"})

    assert perdure.json("clear", "r1").task("vendor")["output"] == "settled"
    assert posted(server, "pay") == ["A-17"]

    assert len(perdure.json("clear", "r1", "--repeat-effects").task("vendor")["children"]) == 2
    assert posted(server, "pay") == ["A-17", "A-17"]


def test_other_params_after_a_clear_need_approval(perdure, server):
    save(perdure, False, parent=PARENT, pay_vendor=vendor_dag(server))
    follow(perdure, "parent")
    save(perdure, False, parent={"tasks": {"vendor": {"dag": "pay_vendor", "params": {"invoice": "a-17"}}}})

    asked = perdure.json("clear", "r1", code=1).interrupt

    assert posted(server, "pay") == ["A-17"]
    perdure("approve", asked["id"])
    assert posted(server, "pay") == ["A-17", "a-17"]


@with_and_without_a_daemon
def test_a_cancelled_parents_child_never_pays(perdure, server, served):
    save(perdure, served, parent=PARENT, pay_vendor=vendor_dag(server, go={"wait_for": "go"}))
    waiting = follow(perdure, "parent", code=3)
    child = child_of(perdure)
    assert waiting["reason"] == f"vendor waits for run {child}, where go waits for signal go"

    assert perdure.json("cancel", "r1", "--wait")["state"] == "cancelled"

    assert perdure.status(child)["state"] == "cancelled"
    assert perdure.json("signal", "go")["state"] == "kept"
    assert posted(server, "pay") == []
    perdure("retry", "r1", "--wait")
    assert posted(server, "pay") == ["A-17"]


def test_a_parent_is_cancelled_only_when_its_child_has_stopped(perdure, server):
    save(perdure, True, parent=PARENT, pay_vendor=vendor_dag(server))
    call = server.tool("pay").hold_next()
    perdure.trigger("parent")
    call.wait()

    assert perdure.json("cancel", "r1")["ended_at"] is None

    call.release()
    assert perdure.ended()["state"] == "cancelled"


@pytest.mark.parametrize("whose", ["task", "dag"])
def test_a_timeout_reaches_the_child(perdure, server, whose):
    task = PARENT["tasks"]["vendor"] | ({"timeout": "1s"} if whose == "task" else {})
    parent = {"tasks": {"vendor": task}} | ({"timeout": "1s"} if whose == "dag" else {})
    save(perdure, True, parent=parent, pay_vendor=vendor_dag(server, nap={"sleep": "3d"}))

    ended = follow(perdure, "parent", code=1)

    assert (ended.error("vendor") if whose == "task" else ended["failure"])["type"] == "TimeoutError"
    assert perdure.runs().get(child_of(perdure), "cancelled") == "cancelled"


def test_a_task_cannot_be_marked_while_its_child_works_and_a_mark_stops_one_that_waits(perdure, server):
    save(
        perdure,
        True,
        parent=PARENT,
        pay_vendor=vendor_dag(server, nap={"sleep": "3d"}, go={"wait_for": "go"}),
    )
    perdure.trigger("parent")
    child = sleeping_child(perdure)
    assert f"perdure cancel {child}" in perdure.refusal("mark", "r1", "vendor", "skipped")["message"]
    perdure("mark", child, "nap", "skipped", code=None)
    idle(perdure)

    perdure("mark", "r1", "vendor", "skipped")

    assert perdure.ended(child)["state"] == "cancelled"


def test_a_child_that_was_stopped_after_its_request_is_no_excusable_failure(perdure, server):
    parent = {"tasks": {"vendor": {"dag": "child", "timeout": "2s", "allow_failure": True}}}
    save(perdure, True, parent=parent, child={"tasks": {"pay": paying(server, wait_for="paid")}})
    perdure.trigger("parent")

    ended = perdure.ended()

    assert (ended["state"], ended.error("vendor")["type"]) == ("failed", "ToolOutcomeUnknownError")
    assert "child run" in perdure("clear", "r1", "--dry-run").out
    perdure("signal", "paid")
    perdure("retry", "r1", "--wait")
    assert server.tool("pay").count == 1


@with_and_without_a_daemon
@pytest.mark.parametrize(("on_interrupt", "code"), [("wait", 3), ("fail", 1)])
def test_an_approval_in_the_child_lets_the_parent_go_on_with_its_usage(
    perdure, server, served, on_interrupt, code
):
    parent = {
        "tasks": {
            "vendor": {"dag": "refunds", "allow_failure": True},
            "after": paying(server, depends_on="vendor"),
        }
    }
    save(
        perdure,
        served,
        parent=parent,
        refunds=refund_dag(server, {"approval": "always"}, on_interrupt=on_interrupt),
    )
    stopped = follow(perdure, "parent", code=code)
    assert code == 3 or stopped.error("vendor")["type"] == "UnsupportedToolDeferralError"
    assert posted(server, "pay") == []

    perdure("approve", perdure.json("inbox")[0]["id"])

    eventually(lambda: perdure.status()["state"] == "success", "the parent to succeed")
    done = perdure.status()
    assert (done.task("vendor")["output"], done["usage"]["model_calls"]) == ("Refunded.", 3)
    assert (server.tool("issue_refund").count, posted(server, "pay")) == (1, ["r1"])


def test_a_killed_daemon_starts_no_second_child(perdure, server):
    dags = {
        "parent": PARENT,
        "pay_vendor": vendor_dag(server, look={"http": server.tool("look").url, "retries": 1}),
    }
    daemon = perdure.serve(dags, *short_lease(perdure))
    look = server.tool("look").hold_next()
    perdure.trigger("parent")
    look.wait()

    kill_and_serve(perdure, daemon)

    assert perdure.ended()["state"] == "success"
    assert (len(perdure.runs()), posted(server, "pay")) == (2, ["A-17"])


def test_resuming_the_parent_resumes_its_child_with_no_daemon(perdure, server):
    save(perdure, False, parent=PARENT, pay_vendor=vendor_dag(server, nap={"sleep": "2s"}))
    following = perdure.start("run", "dags/parent.json", "--run-id", "r1")
    eventually(lambda: list(perdure.runs().values()) == ["waiting", "waiting"], "the child to sleep")
    following.signal(signal.SIGINT)
    following.finish(3)

    assert perdure.json("resume", "r1")["state"] == "success"
    assert posted(server, "pay") == ["A-17"]


def test_instances_have_a_child_each_and_more_than_the_queue_holds(perdure, server):
    each = {
        "for_each": list(range(12)),
        "dag": "pay_vendor",
        "params": {"invoice": "{{ item }}"},
        "pool": "one",
    }
    child = vendor_dag(server) | {"defaults": {"pool": "one"}}
    perdure.serve(
        {"parent": {"max_active_runs": 1, "tasks": {"each": each}}, "pay_vendor": child}, "--queue-size", "4"
    )

    done = perdure.json("trigger", "parent", "--wait")

    assert done.task("each")["output"] == [f"paid {number}" for number in range(12)]
    assert sorted(posted(server, "pay")) == list(range(12))


def countdown(then="{{ params.n - 1 }}", **keys):
    again = {"dag": "countdown", "params": {"n": then}, "when": "params.n > 0"}
    return {"params": {"n": 3}, "tasks": {"again": again}, **keys}


@with_and_without_a_daemon
def test_a_dag_that_calls_itself_is_not_queued_behind_itself(perdure, served):
    save(perdure, served, countdown=countdown(max_active_runs=1, concurrency={"key": "all"}))
    follow(perdure, "countdown")
    assert list(perdure.runs().values()) == ["success"] * 4


@pytest.mark.parametrize(
    ("then", "told", "runs"),
    [("{{ params.n }}", "would never end", 1), ("{{ params.n + 1 }}", "at most 8 deep", 9)],
)
def test_cycles_and_depth_are_bounded(perdure, then, told, runs):
    save(perdure, False, countdown=countdown(then))
    assert told in follow(perdure, "countdown", code=1).error("again")["message"]
    assert len(perdure.runs()) == runs


@pytest.mark.parametrize(
    ("child", "told"),
    [
        (None, "pay_vendor.yaml"),
        ({"tasks": {"a": {}}}, "pay_vendor.json"),
        ({"tasks": {"a": {"value": 1}}}, "no param"),
    ],
)
def test_a_child_that_cannot_start_says_why_and_a_retry_starts_it(perdure, server, child, told):
    save(perdure, False, parent=PARENT, **({"pay_vendor": child} if child else {}))
    assert told in follow(perdure, "parent", code=1).error("vendor")["message"]
    save(perdure, False, pay_vendor=vendor_dag(server))
    perdure("retry", "r1")


def test_a_model_gets_the_output_and_needs_approval_to_start_an_equal_child(perdure, server):
    dag = agent_dag(server, {})
    dag["tools"]["vendor"] = {"parameters": {"type": "object"}, "dag": "pay_vendor"}
    dag["agents"]["support"]["tools"] = ["vendor"]
    call = ("vendor", {"invoice": "A-17"})
    server.model().script(asks(("vendor", {"bill": 1})), asks(call), asks(call))
    save(perdure, False, refunds=dag, pay_vendor=vendor_dag(server))

    asked = follow(perdure, "refunds", code=1).interrupt

    slip, paid = server.model().requests[-1].results
    assert ("no param" in json.loads(slip)["message"], paid) == (True, '"paid A-17"')
    assert "an equal call already ran" in asked["reason"]
    assert posted(server, "pay") == ["A-17"]


def test_a_model_is_not_told_of_a_child_that_may_yet_act(perdure, server):
    dag = agent_dag(server, {})
    dag["tools"]["vendor"] = {"parameters": {"type": "object"}, "dag": "pay_vendor"}
    dag["agents"]["support"]["tools"] = ["vendor"]
    server.model().script(asks(("vendor", {"invoice": "A-17"})), says("Paid."))
    server.tool("pay").next(Reply(status=500))
    save(perdure, False, refunds=dag, pay_vendor=vendor_dag(server))
    assert follow(perdure, "refunds", code=1).error("settle")["type"] == "ToolOutcomeUnknownError"
    assert server.model().turns == [1]

    perdure("resolve", perdure.json("inbox")[0]["id"], "--ran")

    assert (perdure.status()["state"], server.model().turns) == ("success", [1, 2])
    assert posted(server, "pay") == ["A-17"]


def test_a_purged_child_is_not_run_again(perdure, server):
    save(perdure, False, parent=PARENT, pay_vendor=vendor_dag(server))
    follow(perdure, "parent")
    perdure("purge", child_of(perdure))
    assert "was purged" in perdure.json("clear", "r1", code=1).error("vendor")["message"]
    assert posted(server, "pay") == ["A-17"]
