"""SIGKILL at any point: nothing finished runs again, and a `once` call in flight is an unknown outcome."""

import random
import signal
import threading
import time
from collections import Counter

import pytest
from busy_run import ONCE, REQUESTS, asked, busy_dag, recover_and_check
from dags import agent_dag, noting, refund_dag
from processes import is_alive
from replies import Reply, asks, says
from waiting import PATIENCE, SANITIZED, eventually


def test_undisturbed_the_run_makes_each_request_once(perdure, server):
    perdure.run(busy_dag(server))

    assert len(server.requests) == REQUESTS
    assert recover_and_check(perdure, server) == []
    assert len(server.requests) == REQUESTS


def kill_at_request(perdure, server, hook, number):
    """Kills the engine from the server's hook for that request, and returns the request."""
    started, killed = threading.Event(), threading.Event()

    def strike(request):
        if not killed.is_set() and server.requests[number - 1 : number] == [request]:
            started.wait()
            run.signal(signal.SIGKILL)
            killed.set()

    setattr(server, hook, strike)
    run = perdure.start_run(busy_dag(server))
    started.set()
    eventually(killed.is_set, f"request {number}")
    run.finish(None)
    return server.requests[number - 1]


@pytest.mark.parametrize("number", range(1, REQUESTS + 1))
def test_a_kill_while_a_request_is_at_the_server(perdure, server, number):
    in_flight = kill_at_request(perdure, server, "before_reply", number)

    unknown = recover_and_check(perdure, server)

    if in_flight.endpoint in ONCE:
        assert in_flight.endpoint in unknown
    else:
        assert Counter(map(asked, server.requests))[asked(in_flight)] == 2


@pytest.mark.parametrize("number", range(1, REQUESTS + 1))
def test_a_kill_just_after_a_reply(perdure, server, number):
    kill_at_request(perdure, server, "after_reply", number)

    recover_and_check(perdure, server)


@pytest.mark.parametrize("seed", range(16))
def test_a_kill_at_a_random_moment(perdure, server, seed):
    chance = random.Random(seed)
    run = perdure.start_run(busy_dag(server))
    # Counting from a request spreads the moments over the run on a machine of any speed.
    passed = chance.randrange(REQUESTS)
    eventually(lambda: len(server.requests) >= passed, f"request {passed}")
    time.sleep(chance.uniform(0, 0.004))
    run.kill()

    recover_and_check(perdure, server)


@pytest.mark.parametrize("seed", range(6))
def test_a_kill_while_the_store_is_being_created(perdure, server, seed):
    run = perdure.start_run(busy_dag(server))
    eventually(perdure.data.exists, "the data folder")
    time.sleep(random.Random(seed).uniform(0, 0.1 if SANITIZED else 0.02))
    run.kill()

    recover_and_check(perdure, server)


def test_parallel_tools_that_finish_in_the_opposite_order_after_a_crash_keep_their_results(perdure, server):
    dag = agent_dag(server, {"lookup": {"effect": "idempotent", "parallel": True}})
    server.model().script(asks(*[("lookup", {"order": order}) for order in "abc"]), says("Done."))
    lookup = server.tool("lookup")
    holds = [lookup.hold_next() for _ in "abc"]
    run = perdure.start_run(dag)
    for hold in holds:
        hold.wait()
    run.kill()

    turn_of = {order: threading.Event() for order in "abc"}
    lookup.always(
        lambda call: turn_of[call.json["order"]].wait(PATIENCE) and Reply(call.json["order"].upper())
    )
    resumed = perdure.start("resume", "r1")

    def recorded_results():
        return sum("result" in step for step in perdure.journal("settle")["steps"])

    for done, order in enumerate("cba", 1):
        turn_of[order].set()
        eventually(lambda done=done: recorded_results() == done, f"the result of {order}")
    resumed.finish()

    assert server.model().requests[-1].results == ["A", "B", "C"]
    assert (server.model().turns, lookup.count) == ([1, 2], 6)


def kill_at_turn(perdure, server, turn, *command):
    hold = server.model().hold_turn(turn)
    process = perdure.start(*command)
    hold.wait()
    process.kill()


def test_an_agent_goes_on_after_three_crashes_without_progress_but_not_four(perdure, server):
    perdure.write(refund_dag(server))
    for run, crashes in (("three", 3), ("four", 4)):
        for _ in range(crashes):
            kill_at_turn(perdure, server, 2, "run", "dag.json", "--run-id", run)

    assert perdure.json("resume", "three").task("settle")["attempts"] == 1
    sent = len(server.requests)
    assert perdure.json("resume", "four", code=1).error("settle")["type"] == "WorkerLostError"
    assert len(server.requests) == sent
    perdure.json("retry", "four")
    assert (server.model().turns.count(1), server.tool("issue_refund").count) == (2, 2)


def test_crashes_with_progress_between_them_use_no_retry(perdure, server):
    perdure.write(refund_dag(server))
    for turn in (1, 1, 2, 2, 3, 3):
        kill_at_turn(perdure, server, turn, "run", "dag.json", "--run-id", "r1")

    assert perdure.json("resume", "r1").task("settle")["attempts"] == 1
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)


def cut_off_a_script(perdure, **keys):
    """Kills the engine in the first run of `work`. A second run would end at once."""
    script = "test -e pids && exit; sleep 200 & printf '%s\\n' $$ $! > pids; wait"
    dag = {"tasks": {"first": noting("first"), "work": noting("work", script, depends_on="first", **keys)}}
    run = perdure.start_run(dag)
    pids = perdure.children("pids", 2)
    run.kill()
    return pids


def test_children_die_with_the_engine(perdure):
    pids = cut_off_a_script(perdure)

    eventually(lambda: not any(map(is_alive, pids)), "the script and its child to die")
    assert perdure.status()["active"] is False
    assert "perdure resume r1" in perdure("status", "r1").out


def test_a_script_that_was_cut_off_fails_its_attempt(perdure):
    cut_off_a_script(perdure)

    assert perdure.json("resume", "r1", code=1).error("work")["type"] == "WorkerLostError"
    assert perdure.lines("ran") == ["first", "work"]


def test_a_script_that_was_cut_off_uses_a_retry(perdure):
    cut_off_a_script(perdure, retries=1, retry_delay=0)

    assert perdure.json("resume", "r1").task("work")["attempts"] == 2
    assert perdure.lines("ran") == ["first", "work", "work"]


@pytest.mark.parametrize(
    ("verdict", "output", "runs"), [(["--ran", "--output", "paid"], "paid", 1), (["--not-ran"], "", 2)]
)
def test_a_once_script_that_was_cut_off_has_an_unknown_outcome(perdure, verdict, output, runs):
    cut_off_a_script(perdure, effect="once", retries=3, retry_delay=0)

    status = perdure.json("resume", "r1", code=1)

    assert status.error("work")["type"] == "ToolOutcomeUnknownError"
    assert perdure.json("resolve", status.interrupt["id"], *verdict).task("work")["output"] == output
    assert perdure.lines("ran").count("work") == runs
