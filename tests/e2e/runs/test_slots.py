"""Pools and the DAG's bounds hold tasks back, and `status` says which."""

from dags import posted, posting
from replies import Reply
from waiting import eventually


def test_a_pool_bounds_tasks_across_dags_and_can_be_widened(perdure, server):
    hold = server.tool("work").hold_next()
    dag = {"tasks": {"work": posting(server, "work", pool="bank")}}
    perdure.serve({"one": dag, "two": dag})
    perdure.trigger("one")
    hold.wait()

    perdure.trigger("two", run="r2")

    assert "pool bank" in perdure.status("r2").task("work")["reason"]
    assert "pool bank" in perdure("status", "r2").out
    assert perdure.json("pool") == [{"name": "bank", "size": 1, "running": 1, "queued": 1}]
    assert posted(server, "work") == ["r1"]
    perdure("pool", "bank", "2")
    assert (perdure.ended("r2")["state"], perdure.status()["state"]) == ("success", "running")


def test_the_highest_priority_gets_the_slot(perdure, server):
    tasks = {f"t{rank}": posting(server, "work", rank, pool="bank", priority=rank) for rank in (1, 9, 0, 5)}

    perdure.run({"tasks": tasks})

    assert posted(server, "work") == [9, 5, 1, 0]


def test_max_active_runs_keeps_later_runs_queued(perdure, server):
    hold = server.tool("work").hold_next()
    perdure.serve({"job": {"max_active_runs": 1, "tasks": {"work": posting(server, "work")}}})
    for run in ("r1", "r2", "r3"):
        perdure.trigger("job", run=run)
    hold.wait()

    assert perdure.runs() == {"r1": "running", "r2": "queued", "r3": "queued"}
    assert "max_active_runs" in perdure.status("r2")["reason"]
    assert "max_active_runs" in perdure("status", "r2").out
    assert perdure.json("cancel", "r2", "--wait")["state"] == "cancelled"
    hold.release()

    perdure.ended("r3")
    assert posted(server, "work") == ["r1", "r3"]


def test_max_active_tasks_counts_across_runs(perdure, server):
    holds = [server.tool("work").hold_next() for _ in range(3)]
    work = posting(server, "work", for_each=["a", "b"])
    perdure.serve({"job": {"max_active_tasks": 3, "tasks": {"work": work}}})
    perdure.trigger("job")
    perdure.trigger("job", run="r2")
    holds[-1].wait()

    status = perdure.status("r2")

    assert status.task("work")["instance_counts"] == {"running": 1, "queued": 1}
    assert "max_active_tasks" in status.task("work[b]")["reason"]
    assert sorted(posted(server, "work")) == ["r1", "r1", "r2"]
    holds[0].release()
    perdure.wait_until("work[b]", "success", "r2")


def test_a_poll_tries_until_it_succeeds_in_one_attempt(perdure, server):
    server.tool("ready").next(Reply("not yet", 404), Reply("not yet", 503))

    status = perdure.run({"tasks": {"ready": posting(server, "ready", poll="10ms", timeout="10m")}})

    assert (status.task("ready")["attempts"], server.tool("ready").count) == (1, 3)


def test_a_poll_ends_at_its_timeout(perdure):
    status = perdure.run(
        {"tasks": {"ready": {"shell": "exit 1", "poll": "20ms", "timeout": "200ms"}}}, code=1
    )

    assert status.error("ready")["type"] == "TimeoutError"


def test_a_task_holds_no_slot_between_polls_or_before_a_retry(perdure, server):
    server.tool("down").always(Reply("down", 503))
    first = {"pool": "bank", "priority": 1}
    tasks = {
        "polling": posting(server, "down", poll="1h", timeout="9h", **first),
        "retrying": posting(server, "down", retries=1, retry_delay="1h", **first),
        "work": posting(server, "work", pool="bank"),
        "last": {"depends_on": "polling", "value": 1},
    }
    perdure.serve({"job": {"tasks": tasks}})
    perdure.trigger("job")

    eventually(lambda: server.tool("work").count, "the slot")

    status = perdure.status()
    assert status.task("polling")["reason"].startswith("polls again at ")
    assert status.task("retrying")["reason"].startswith("retries at ")
    assert (status.task("last")["reason"], server.tool("down").count) == ("waits for polling", 2)
