"""Signals, timeouts and failed writes start nothing new, and leave no process behind."""

import resource
import signal

import pytest
from dags import REFUND, agent_dag, noting, refund_dag
from processes import is_alive
from replies import Reply, asks, says


def start_and_hold_the_refund(perdure, server, *flags):
    dag = refund_dag(server)
    dag["tasks"]["report"] = noting("report", depends_on="settle")
    hold = server.tool("issue_refund").hold_next()
    run = perdure.start_run(dag, *flags)
    hold.wait()
    return run, hold


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=lambda number: number.name
)
def test_a_refund_in_flight_at_a_signal_is_recorded_and_nothing_is_unknown(perdure, server, number):
    run, refund = start_and_hold_the_refund(perdure, server)

    run.signal(number)
    run.wait_for("Stopping")
    refund.release()

    assert run.finish(1).json["interrupts"] == []
    assert (server.model().turns, perdure.lines("ran")) == ([1, 2], [])
    assert [effect["state"] for effect in perdure.journal("settle")["effects"]] == ["done"]
    assert perdure.json("resume", "r1").task("settle")["attempts"] == 1
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3], 1)
    assert perdure.lines("ran") == ["report"]


def test_under_nohup_a_hang_up_stops_nothing(perdure, server):
    perdure.launcher = ["nohup"]
    run, refund = start_and_hold_the_refund(perdure, server)

    run.signal(signal.SIGHUP)
    refund.release()

    assert run.finish().json["state"] == "success"
    assert perdure.lines("ran") == ["report"]


def test_a_refund_that_outlasts_the_grace_period_is_unknown(perdure, server):
    run, _ = start_and_hold_the_refund(perdure, server, "--grace", "50ms")

    run.signal(signal.SIGTERM)
    run.finish(1)

    assert perdure.json("resume", "r1", code=1).interrupt["kind"] == "outcome_unknown"
    assert server.tool("issue_refund").count == 1


def test_a_second_signal_ends_the_grace_period(perdure, server):
    run, _ = start_and_hold_the_refund(perdure, server, "--grace", "1h")

    run.signal(signal.SIGINT)
    run.wait_for("Stopping")
    run.signal(signal.SIGINT)
    run.finish(1)

    assert perdure.status().interrupt["kind"] == "outcome_unknown"


def test_a_siblings_failure_waits_for_the_refund_and_keeps_its_result(perdure, server):
    dag = agent_dag(server, {"issue_refund": {}, "check": {"on_error": "fail", "parallel": True}}, retries=1)
    server.model().script(asks(REFUND, ("check", {})), says("Done."))
    refund = server.tool("issue_refund").hold_next()
    server.tool("check").next(lambda _: refund.wait() or Reply("later", 429))
    run = perdure.start_run(dag)

    run.wait_for("check (support) failed")
    refund.release()

    assert run.finish().json["tasks"][0]["attempts"] == 2
    assert (server.tool("issue_refund").count, server.tool("check").count) == (1, 2)


@pytest.mark.parametrize("stubborn", ["", "trap '' TERM"], ids=["willing", "ignoring SIGTERM"])
def test_a_script_that_times_out_and_its_grandchild_are_gone_before_the_retry(perdure, stubborn):
    script = f"""
        if test -e pids; then
          for pid in $(cat pids); do grep -s '^State:.[^ZX]' /proc/$pid/status || true; done
          echo checked; exit
        fi
        {stubborn}
        echo $$ >> pids
        sh -c 'sleep 200 & echo $! >> pids; wait' &
        wait
    """
    run = perdure.start_run(
        {"tasks": {"slow": {"shell": script, "timeout": 2, "retries": 1, "retry_delay": 0}}}
    )
    perdure.children("pids", 2)

    result = run.finish()

    assert "TimeoutError" in result.err
    assert (result.json["tasks"][0]["attempts"], result.json["tasks"][0]["output"]) == (2, "checked")


def test_a_background_process_does_not_outlive_its_task(perdure, server):
    hold = server.tool("later").hold_next()
    spawn = {"shell": "sleep 200 & echo $! > pids"}
    perdure.start_run(
        {"tasks": {"spawn": spawn, "later": {"http": server.tool("later").url, "depends_on": "spawn"}}}
    )
    [pid] = perdure.children("pids", 1)

    hold.wait()

    assert not is_alive(pid)


def test_the_timeout_of_an_agent_task_ends_its_request(perdure, server):
    dag = refund_dag(server, timeout="500ms")
    server.model().hold_turn(1)

    error = perdure.run(dag, code=1).error("settle")

    assert (error["type"], error["retryable"]) == ("TimeoutError", True)
    assert "500ms" in error["message"]


def test_the_model_is_told_of_a_read_that_timed_out(perdure, server):
    dag = agent_dag(server, {"search": {"command": ["sleep", "200"], "effect": "read", "timeout": "100ms"}})
    server.model().script(asks(("search", {})), says("Nothing found."))

    assert perdure.run(dag)["interrupts"] == []
    assert "timed out" in server.model().requests[1].results[0]


def test_clearing_a_running_script_ends_it_before_it_starts_again(perdure):
    first = {"shell": "echo $$ > pids; exec sleep 200"}
    run = perdure.start_run({"tasks": {"work": first}}, "--grace", "50ms")
    [pid] = perdure.children("pids", 1)

    second = {"shell": f"test -e /proc/{pid} || echo alone"}
    assert perdure.clear({"tasks": {"work": second}}, "work").task("work")["output"] == "alone"
    assert run.finish().json["state"] == "success"


def test_after_a_failed_write_nothing_more_is_done(perdure, server):
    answer = server.model().hold_turn(2)
    run = perdure.start_run(refund_dag(server))
    answer.wait()

    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (1, 1))
    answer.release()

    error = run.finish(1).json["error"]
    assert error["type"] == "StoreError" and "perdure resume" in error["message"]
    server.settle()
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2], 0)
    perdure.json("resume", "r1")
    assert server.model().turns == [1, 2, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)


def test_a_refund_whose_result_cannot_be_written_is_unknown(perdure, server):
    run, refund = start_and_hold_the_refund(perdure, server)

    resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (1, 1))
    refund.release()

    assert run.finish(1).json["error"]["type"] == "StoreError"
    assert perdure.json("resume", "r1", code=1).interrupt["kind"] == "outcome_unknown"
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2], 1)
