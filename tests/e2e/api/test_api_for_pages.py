"""What the daemon offers a client that shows runs to people: narrowed reads, a cancel's dry run, and links."""

import shlex

import pytest
from api import QUICK, Api, Client
from browser import HAS_PAGE
from dags import refund_dag
from waiting import eventually

needs_page = pytest.mark.skipif(not HAS_PAGE, reason="the build has no page")


def test_the_caller_is_told_their_name_and_role(perdure):
    api = Api(perdure, {})

    assert api.caller("approver", "ana")("getCaller") == {
        "name": "ana",
        "role": "approver",
        "roles": ["approver"],
    }
    assert api.local("getCaller")["role"] == "admin"


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_status_can_be_narrowed(perdure, server, is_loaded):
    dag = refund_dag(
        server, {"approval": "always"}, for_each=["a", "b"], for_each_key="{{ item }}", on_interrupt="wait"
    )
    dag["tasks"] |= {"first": {"value": 1}, "last": {"depends_on": ["first"], "shell": "true", "pool": "p"}}
    api = Api(perdure, {"refunds": dag}).local
    api("sizePool", "p", size=0 if is_loaded else 1)
    api("startRun", dag="refunds", run_id="r1")
    eventually(
        lambda: len((run := api("getRun", "r1"))["interrupts"]) == 2 and run["active"] == is_loaded,
        "both requests",
    )

    def shown(**query):
        run = api("getRun", "r1", **query)
        return {task["id"]: task["output"] for task in run["tasks"] if task["id"] != "last"}, len(
            run["interrupts"]
        )

    assert shown(omit="instances") == ({"settle": None, "first": 1}, 2)
    assert shown(task="first", omit="outputs") == ({"first": None}, 0)
    assert shown(task="settle") == ({"settle": None, "settle[a]": None, "settle[b]": None}, 2)
    assert shown(task="settle[b]", omit="instances,outputs") == ({"settle[b]": None}, 1)
    [last] = api("getRun", "r1", task="last")["tasks"]
    assert (last["kind"], last["depends_on"]) == ("command", ["first"])
    assert '"first"' in api.refusal(404, "getRun", "r1", task="frist")["message"]
    assert "instances" in api.refusal(400, "getRun", "r1", omit="tasks")["message"]


def test_every_request_that_answers_with_a_status_can_omit_its_parts(perdure, server):
    dag = refund_dag(
        server, {"approval": "always"}, for_each=list("abcd"), for_each_key="{{ item }}", on_interrupt="wait"
    )
    dag["tasks"] |= {"first": {"value": 1}}
    api = Api(perdure, {"refunds": dag}).local
    parts = ["instances", "outputs", "interrupts"]

    for operation, ids, body in [
        ("startRun", [], {"dag": "refunds", "run_id": "r1", "wait": "1m"}),
        ("approveInterrupt", ["r1-i1"], {}),
        ("rejectInterrupt", ["r1-i2"], {}),
        ("resumeRun", ["r1"], {}),
        ("markTask", ["r1", "first"], {"state": "failed"}),
        ("retryRun", ["r1"], {"task": "first"}),
        ("clearRun", ["r1"], {"task": "first"}),
        ("getRun", ["r1"], {"wait": "1m"}),
        ("cancelRun", ["r1"], {}),
    ]:
        run = api(operation, *ids, **body, omit=parts if operation.endswith("Interrupt") else ",".join(parts))
        assert {task["id"]: task["output"] for task in run["tasks"]} == {"settle": None, "first": None}
        assert run["interrupts"] == [], operation

    assert "interrupts" in api.refusal(400, "retryRun", "r1", omit=["tasks"])["message"]
    assert api("getRun", "r1")["state"] == "cancelled"


def test_a_stream_can_be_narrowed_to_types_and_tells_of_dags(perdure):
    api = Api(perdure, {"quick": QUICK}).local

    with api.listen(type="run,dags") as events:
        api.finish("quick", "r1")
        api("pauseDag", "quick")
        assert [event["type"] for event in events.until(type="dags")] == ["run", "run", "dags"]
        perdure.write(QUICK, "dags/new.json")
        events.until(type="dags")
        assert api("getDag", "new")["runnable"]
    assert "released" in api.refusal(400, "streamEvents", type="runs")["message"]


def test_a_cancels_dry_run_changes_nothing(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    dag["tasks"] |= {"done": {"value": 1}, "report": {"depends_on": ["settle"], "value": 2}}
    perdure.run(dag, code=3)
    before = perdure.json("verify", "r1")

    forecast = perdure.json("cancel", "r1", "--dry-run")
    text = perdure("cancel", "r1", "--dry-run").out

    assert [(task["id"], task["replayed"], task["reasons"]) for task in forecast["tasks"]] == [
        ("settle", [1, 2, 3], ["the request to approve issue_refund (support) is withdrawn"]),
        ("report", [], []),
    ]
    assert "would stop 2 tasks" in text
    assert perdure.json("verify", "r1") == before
    perdure("approve", "r1-i1")
    assert perdure.refusal("cancel", "r1", "--dry-run")["type"] == "ConflictError"


@needs_page
def test_the_first_start_tells_the_owner_how_to_sign_in(perdure):
    daemon = perdure.serve({}, "--listen", "127.0.0.1:0")
    assert daemon.wait_for("page")["url"] == f"{daemon.url}/"

    command = shlex.split(daemon.wait_for("no_tokens")["message"].partition("make one with: perdure ")[2])
    assert Client(daemon.url, perdure(*command).out.strip())("getCaller") == {
        "name": "owner",
        "role": "admin",
        "roles": ["admin"],
    }

    daemon.stop()
    assert perdure.serve({}, "--listen", "127.0.0.1:0").events("no_tokens") == []


@needs_page
def test_notifications_link_to_the_request_the_task_and_the_run(perdure, server):
    dag = refund_dag(server, {"approval": "always"}, for_each=["a/b c"], for_each_key="{{ item }}")
    dag["notify"] = [
        {"on": ["interrupt", "task_failed", "run_failed"], "http": {"url": server.tool("chat").url}}
    ]
    Api(perdure, {"refunds": dag}, "--public-url", "https://ops.example/perdure").local.finish(
        "refunds", "r1"
    )

    eventually(lambda: server.tool("chat").count == 3, "the notifications")

    events = server.tool("chat").arguments
    assert {event["type"]: event["url"] for event in events} == {
        "interrupt": "https://ops.example/perdure/#/inbox/r1-i1",
        "task_failed": "https://ops.example/perdure/#/runs/r1/tasks/settle%5Ba%2Fb%20c%5D",
        "run_failed": "https://ops.example/perdure/#/runs/r1",
    }
    assert all(event["message"].endswith(f" {event['url']}") for event in events)


@pytest.mark.parametrize(
    "url", ["ops.example", "ftp://ops.example", "https://ana:pw@ops.example", "http://a/#b", ""]
)
def test_a_public_url_that_cannot_start_a_link_is_refused(perdure, url):
    refusal = perdure.refusal("serve", "--dags", ".", "--listen", "127.0.0.1:0", "--public-url", url, code=2)

    assert "--public-url" in refusal["message"]
