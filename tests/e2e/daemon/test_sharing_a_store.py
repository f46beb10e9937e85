"""Whoever holds the store serves the other commands."""

import pytest
from dags import noting, refund_dag


@pytest.fixture
def holder(perdure, server):
    """A foreground run whose task `slow` waits at the server, and whose task `flaky` has failed."""
    hold = server.tool("slow").hold_next()
    tasks = {
        "slow": {"http": server.tool("slow").url},
        "flaky": noting("flaky", "test -e mended"),
        "last": {"depends_on": ["slow", "flaky"], "value": "done"},
    }
    run = perdure.start_run({"tasks": tasks})
    hold.wait()
    perdure.wait_until("flaky", "failed")
    return run, hold


def test_a_run_can_be_watched_while_it_goes_on(perdure, holder):
    status = perdure.status()

    assert (status["state"], status["active"], status.states["slow"]) == ("running", True, "running")
    assert [run["state"] for run in perdure.json("runs")] == ["running"]
    assert [step["outcome"] for step in perdure.journal("slow")["steps"]] == ["open"]
    assert "CommandFailedError" in perdure("logs", "r1", "flaky").out
    assert perdure.json("inbox") == []


def test_a_failed_task_can_be_retried_while_the_run_goes_on(perdure, server, holder):
    run, slow = holder
    perdure.write("", "mended")

    retry = perdure.start("retry", "r1", "flaky", "--json")
    perdure.wait_until("flaky", "success")
    slow.release()

    assert run.finish().json == retry.finish().json
    assert (perdure.status().task("last")["output"], server.tool("slow").count) == ("done", 1)


def test_a_second_run_goes_through_the_holder(perdure, holder):
    second = perdure.write({"tasks": {"a": {"shell": "echo second"}}}, "second.json")

    assert perdure.json("run", second).task("a")["output"] == "second"
    assert holder[0].running


def test_the_holder_stays_until_the_runs_handed_to_it_have_stopped(perdure, server, holder):
    run, slow = holder
    refund = server.tool("issue_refund").hold_next()
    second = perdure.start("run", perdure.write(refund_dag(server), "second.json"), "--json")
    refund.wait()

    slow.release()
    perdure.wait_until("slow", "success")
    assert run.running
    refund.release()

    assert second.finish().json["state"] == "success"
    assert run.finish(1).json["run_id"] == "r1"
    assert server.tool("issue_refund").count == 1


def test_a_command_that_follows_a_run_never_calls_it_done_when_the_holder_dies(perdure, server, holder):
    refund = server.tool("issue_refund").hold_next()
    second = perdure.start(
        "run", perdure.write(refund_dag(server), "second.json"), "--run-id", "r2", "--json"
    )
    refund.wait()

    holder[0].kill()

    assert second.finish(1).json["state"] != "success"
    assert perdure.json("resume", "r2", code=1).interrupt["kind"] == "outcome_unknown"
    assert server.tool("issue_refund").count == 1


def test_many_commands_at_once_on_a_new_folder(perdure):
    file = perdure.write({"tasks": {"a": {"shell": 'echo "$RUN" >> ran', "env": {"RUN": "{{ run.id }}"}}}})
    ids = [f"r{number}" for number in range(10)]

    commands = []
    for run in ids:
        commands += [perdure.start("run", file, "--run-id", run, "--json"), perdure.start("runs", "--json")]
    results = [command.finish().json for command in commands]

    assert [(status["run_id"], status["state"]) for status in results[::2]] == [
        (run, "success") for run in ids
    ]
    assert sorted(perdure.lines("ran")) == sorted(run["run_id"] for run in perdure.json("runs")) == ids


def test_the_same_run_id_many_times_at_once_is_one_run(perdure, server):
    file = perdure.write(refund_dag(server))

    commands = [perdure.start("run", file, "--run-id", "r1", "--json") for _ in range(8)]

    assert {command.finish().json["tasks"][0]["output"] for command in commands} == {"Refunded."}
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3], 1)
