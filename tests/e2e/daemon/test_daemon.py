"""`serve` starts, stops, logs and shares its store with the other commands."""

import re
import signal

import pytest
from daemon import Daemon
from dags import noting, posted, posting, refund_dag
from waiting import eventually

GREETING = {"tasks": {"greet": {"value": "hello"}}}


def test_sigterm_records_the_refund_in_flight_and_the_next_start_carries_on(perdure, server):
    refund = server.tool("issue_refund").hold_next()
    daemon = perdure.serve({"refunds": refund_dag(server)})
    perdure.trigger("refunds")
    refund.wait()

    daemon.process.signal(signal.SIGTERM)
    daemon.wait_for("draining")
    refund.release()
    daemon.process.finish()
    assert (server.model().turns, perdure.json("inbox")) == ([1, 2], [])

    perdure.serve({})
    settle = perdure.ended().task("settle")
    assert (settle["output"], settle["attempts"]) == ("Refunded.", 1)
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3], 1)


def test_a_refund_that_outlasts_the_grace_period_is_not_sent_again(perdure, server):
    refund = server.tool("issue_refund").hold_next()
    daemon = perdure.serve({"refunds": refund_dag(server)}, "--grace", "50ms")
    perdure.trigger("refunds")
    refund.wait()

    daemon.stop()
    perdure.serve({})

    assert perdure.ended().interrupt["kind"] == "outcome_unknown"
    assert server.tool("issue_refund").count == 1


def test_sighup_rereads_the_env_file_and_a_bad_one_changes_nothing(perdure, server):
    perdure.write("export PAY_TOKEN='first-secret'\n", "env")
    pay = posting(server, "pay", "{{ secrets.PAY_TOKEN }}")
    daemon = perdure.serve({"pay": {"tasks": {"pay": pay}}}, "--env-file", "env")
    perdure.trigger("pay", "--wait")

    for run, content, event in [
        ("r2", "PAY_TOKEN=second-secret\n", "env_reloaded"),
        ("r3", "PAY_TOKEN=third-secret\nfourth-secret\n", "env_refused"),
    ]:
        perdure.write(content, "env")
        daemon.process.signal(signal.SIGHUP)
        daemon.wait_for(event)
        assert "-secret" not in str(perdure.trigger("pay", "--wait", run=run))

    assert posted(server, "pay") == ["first-secret", "second-secret", "second-secret"]
    assert re.search(r"env:2\b|line 2\b", daemon.wait_for("env_refused")["message"])
    assert "-secret" not in daemon.stop().err


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("", "--dags"),
        ("--dags nowhere", "nowhere"),
        ("--dags dags --env-file absent", "absent"),
        ("--dags dags --env-file bad", "bad"),
        ("--dags dags --log-format xml", "json"),
        ("--dags dags --queue-size many", "--queue-size"),
    ],
)
def test_a_daemon_that_cannot_start_says_why_and_runs_nothing(perdure, server, flags, hint):
    calendar = {"schedule": "@daily", "start_date": "2020-03-01", "catchup": True}
    perdure.write(calendar | {"tasks": {"work": posting(server, "work")}}, "dags/daily.json")
    perdure.write("no equals sign\n", "bad")

    assert hint in perdure("serve", *flags.split(), code=2).err
    assert (perdure.runs(), server.requests) == ({}, [])


def test_json_logs_name_the_run_and_task_of_a_failure(perdure):
    daemon = perdure.serve({"job": {"tasks": {"work": {"shell": "exit 7"}}}})
    perdure.trigger("job", "--wait", code=1)

    assert daemon.stop().out == ""

    assert all(line.keys() >= {"time", "level", "event", "message"} for line in daemon.events())
    (failure,) = daemon.events("task", level="error", run_id="r1", dag="job", task="work")
    assert "CommandFailedError" in failure["message"]
    assert [line["state"] for line in daemon.events("run", run_id="r1")] == ["queued", "failed"]


def test_text_logs_keep_each_event_on_one_printable_line(perdure):
    perdure.write({"tasks": {"work": {"shell": r"printf 'one\n\033[31mtwo\n' >&2; exit 7"}}}, "dags/job.json")
    daemon = perdure.start("serve", "--dags", "dags")
    daemon.wait_for("ready")
    perdure.trigger("job", "--wait", code=1)
    daemon.signal(signal.SIGINT)

    log = daemon.finish().err

    assert re.search(r"ready: serving 1 DAG\b", log) and re.search(r"error +task r1 work: failed", log)
    for line in log.splitlines():
        assert re.match(r"\d{4}-\d\d-\d\dT\S+Z (info|warning|error) ", line) and line.isprintable()


def test_a_second_daemon_is_refused_and_the_first_goes_on(perdure):
    daemon = perdure.serve({"greeting": GREETING})

    assert "already" in perdure("serve", "--dags", "dags", code=1).err

    perdure.trigger("greeting")
    daemon.wait_for("run", state="success")


def test_serve_waits_for_a_foreground_run(perdure, server):
    hold = server.tool("slow").hold_next()
    perdure.write(GREETING, "dags/greeting.json")
    run = perdure.start_run({"tasks": {"slow": posting(server, "slow")}})
    hold.wait()

    daemon = Daemon(perdure.start("serve", "--dags", "dags", "--log-format", "json"))
    daemon.wait_for("waiting")
    assert daemon.events("ready") == []
    hold.release()

    run.finish()
    daemon.wait_for("ready")
    perdure.trigger("greeting", "--wait", run="r2")
    assert posted(server, "slow") == ["r1"]


def test_run_hands_its_file_to_the_daemon_and_waits(perdure):
    daemon = perdure.serve({})

    status = perdure.run({"tasks": {"a": noting("a")}})

    assert (status["state"], perdure.lines("ran")) == ("success", ["a"])
    daemon.wait_for("run", run_id="r1", state="success")


def test_before_any_serve_no_dag_is_known(perdure):
    assert perdure.json("dags") == []
    assert "perdure serve" in perdure.refusal("trigger", "greeting")["message"]


@pytest.mark.parametrize("held", [False, True], ids=["alone", "while a run holds the store"])
def test_the_commands_work_without_a_daemon(perdure, server, held):
    daily = {"schedule": "@daily", "end_date": "2020-12-31", "tasks": {"work": posting(server, "work")}}
    perdure.serve({"daily": daily}).stop()
    perdure.write({"tasks": {"work": {"shell": "exit 1"}}}, "dags/failing.json")
    if held:
        hold = server.tool("slow").hold_next()
        holder = perdure.start_run({"tasks": {"slow": posting(server, "slow")}}, run="holder")
        hold.wait()

    assert perdure.json("pause", "daily")["paused"]
    assert {dag["id"]: dag["paused"] for dag in perdure.json("dags")} == {"daily": True, "failing": False}
    assert not perdure.json("unpause", "daily")["paused"]
    assert perdure.trigger("daily")["state"] == "success"
    perdure("backfill", "daily", "--from", "2020-03-01", "--to", "2020-03-01")
    assert posted(server, "work") == ["r1", "daily@2020-03-01T00:00:00Z"]
    perdure.trigger("failing", run="r2", code=1)
    assert perdure.json("mark", "r2", "work", "success")["state"] == "success"
    perdure("pool", "payments", "3")
    assert perdure.json("pool") == [{"name": "payments", "size": 3, "running": 0, "queued": 0}]
    perdure("token", "create", "ci", "--role", "viewer")
    assert [token["name"] for token in perdure.json("token", "list")] == ["ci"]

    if held:
        cancel = perdure.start("cancel", "holder", "--json")
        eventually(lambda: perdure.status("holder")["reason"], "the cancel to arrive")
        hold.release()
        assert cancel.finish().json["state"] == holder.finish(1).json["state"] == "cancelled"
