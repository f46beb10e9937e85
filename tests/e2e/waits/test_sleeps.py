"""A run that sleeps needs no process, but keeps its place and its clock."""

import signal
from datetime import datetime, timedelta

from dags import agent_dag, posted
from postgres import on_both_stores
from replies import asks, says
from waiting import eventually
from waits import follow, kill_and_serve, paying, save, short_lease, with_and_without_a_daemon

pytestmark = on_both_stores


def napping(server, length, **keys):
    return {"tasks": {"nap": {"sleep": length}, "pay": paying(server, depends_on="nap")}, **keys}


def asleep(perdure, run="r1"):
    return eventually(lambda: (s := perdure.status(run)).task("nap").get("waits") and s, f"{run} to sleep")


@with_and_without_a_daemon
def test_a_command_that_follows_the_run_stays_through_its_sleep(perdure, server, served):
    save(perdure, served, job=napping(server, "400ms"))

    nap = follow(perdure, "job").task("nap")

    slept = datetime.fromisoformat(nap["ended_at"]) - datetime.fromisoformat(nap["started_at"])
    assert slept >= timedelta(milliseconds=399)
    assert posted(server, "pay") == ["r1"]


def test_a_time_that_has_passed_ends_at_once(perdure, server):
    save(perdure, False, job=napping(server, "{{ run.date }}T00:00:00+01:00"))
    nap = follow(perdure, "job", "--date", "2020-03-01").task("nap")
    assert nap["output"] == {"slept_until": "2020-02-29T23:00:00.000Z"}


def test_a_sleep_that_was_stopped_goes_on_to_the_same_time(perdure, server):
    save(perdure, False, job=napping(server, "3d"))
    following = perdure.start("run", "dags/job.json", "--run-id", "r1")
    eventually(lambda: perdure.runs() == {"r1": "waiting"}, "the sleep")
    until = asleep(perdure).task("nap")["waits"][0]["until"]
    following.signal(signal.SIGINT)
    following.finish(3)
    assert "perdure resume r1" in perdure.status()["reason"]
    perdure("cancel", "r1")

    perdure.serve({})
    perdure("retry", "r1")

    status = asleep(perdure)
    assert (status["state"], status["active"]) == ("waiting", True)
    assert status["reason"] == f"nap sleeps until {until}"
    perdure("mark", "r1", "nap", "success", "--wait")
    assert posted(server, "pay") == ["r1"]


def test_it_keeps_its_place_under_max_active_runs_through_a_kill(perdure, server):
    dag = napping(server, "{{ params.length }}", params={"length": "3d"}, max_active_runs=1)
    daemon = perdure.serve({"job": dag}, *short_lease(perdure))
    perdure.trigger("job")
    asleep(perdure)
    perdure.trigger("job", "--param", "length=0", run="r2")

    kill_and_serve(perdure, daemon)

    eventually(lambda: "max_active_runs" in (perdure.status("r2")["reason"] or ""), "r2 to be queued again")
    assert posted(server, "pay") == []
    perdure("cancel", "r1")
    assert perdure.ended("r2")["state"] == "success"


def test_a_run_that_waits_for_a_signal_gives_its_place_up(perdure, server):
    save(perdure, True, job={"max_active_runs": 1, "timeout": "1h", "tasks": {"go": {"wait_for": "go"}}})
    follow(perdure, "job", code=3)
    follow(perdure, "job", run="r2", code=3)
    assert perdure.runs() == {"r2": "waiting", "r1": "waiting"}


@with_and_without_a_daemon
def test_it_counts_toward_the_dags_timeout(perdure, server, served):
    save(perdure, served, job=napping(server, "3d", timeout="400ms"))
    assert follow(perdure, "job", code=1)["failure"]["type"] == "TimeoutError"
    assert posted(server, "pay") == []


def test_a_models_later_calls_come_after_its_sleep_and_it_may_sleep_again(perdure, server):
    dag = agent_dag(server, {"look": {"effect": "read"}})
    dag["tools"]["rest"] = {"parameters": {"type": "object"}, "sleep": "{{ args.length }}"}
    dag["agents"]["support"]["tools"].append("rest")
    rest = ("rest", {"length": "100ms"})
    server.model().script(
        asks(rest, ("look", {})), asks(rest), asks(("rest", {"length": "soon"})), says("Done.")
    )
    save(perdure, False, refunds=dag)

    follow(perdure, "refunds")

    slept, looked = (step for step in perdure.journal("settle")["steps"] if step["path"].startswith("1."))
    assert (slept["name"], looked["name"]) == ("rest", "look")
    assert looked["started_at"] >= slept["ended_at"]
    assert "neither a duration" in server.model().requests[-1].results[-1]
    assert server.model().turns == [1, 2, 3, 4]
