"""Ticks and triggers start runs of the folder's DAGs."""

from datetime import datetime

from dags import posted, posting
from postgres import on_both_stores
from waiting import eventually

pytestmark = on_both_stores


def catching_up(server, **keys):
    """Three ticks, all in the past."""
    calendar = {"schedule": "@daily", "start_date": "2020-03-01", "end_date": "2020-03-03", "catchup": True}
    return calendar | {"tasks": {"work": posting(server, "work", "{{ run.date }}")}, **keys}


def test_a_tick_starts_a_run_that_is_named_for_it(perdure, server):
    work = posting(server, "work", ["{{ run.id }}", "{{ run.scheduled_at }}"])
    daemon = perdure.serve({"beat": {"schedule": "every 1s", "tasks": {"work": work}}})

    daemon.wait_for("run", state="success")

    run, tick = posted(server, "work")[0]
    assert run == f"beat@{datetime.fromisoformat(tick):%Y-%m-%dT%H:%M:%SZ}"
    assert perdure.status(run)["created_by"] is None


def test_a_catch_up_goes_oldest_first_and_a_restart_repeats_none_of_it(perdure, server):
    daemon = perdure.serve({"daily": catching_up(server, max_active_runs=1)})
    daemon.wait_for("run", 3, state="success")
    daemon.stop()

    perdure.serve({})

    assert list(perdure.runs().values()) == ["success"] * 3
    assert posted(server, "work") == ["2020-03-01", "2020-03-02", "2020-03-03"]


def test_without_catchup_the_ticks_before_the_first_loading_do_not_run(perdure, server):
    perdure.serve({"daily": catching_up(server, catchup=False)})

    assert (perdure.runs(), perdure.json("dags")[0]["next_tick"]) == ({}, None)


def test_a_pause_outlives_a_restart_and_stops_only_the_schedule(perdure, server):
    daemon = perdure.serve({"daily": {"tasks": catching_up(server)["tasks"]}})
    assert perdure.json("pause", "daily")["paused"]
    daemon.stop()
    daemon = perdure.serve({"daily": catching_up(server)})

    perdure.trigger("daily", "--date", "2021-01-01", "--wait")
    (shown,) = perdure.json("dags")
    assert (shown["paused"], shown["paused_by"]) == (True, perdure.status()["created_by"])
    assert "paused" in perdure("dags").out.lower()
    assert (perdure.runs(), posted(server, "work")) == ({"r1": "success"}, ["2021-01-01"])

    assert not perdure.json("unpause", "daily")["paused"]
    daemon.wait_for("run", 4, state="success")
    assert sorted(posted(server, "work")) == ["2020-03-01", "2020-03-02", "2020-03-03", "2021-01-01"]


def test_validate_and_dags_agree_on_the_next_tick(perdure):
    dag = {"schedule": "0 6 * * *", "timezone": "Asia/Tokyo", "start_date": "2090-01-02"}
    perdure.serve({"later": dag | {"tasks": {"a": {"value": 1}}}})

    ticks = perdure.json("validate", "dags")["files"][0]["next_ticks"]

    assert ticks[:2] == ["2090-01-02T06:00:00+09:00", "2090-01-03T06:00:00+09:00"]
    assert datetime.fromisoformat(perdure.json("dags")[0]["next_tick"]) == datetime.fromisoformat(ticks[0])


def test_a_trigger_returns_at_once_and_a_known_id_starts_nothing_twice(perdure, server):
    hold = server.tool("work").hold_next()
    perdure.serve(
        {"job": {"params": {"n": None}, "tasks": {"work": posting(server, "work", "{{ params.n }}")}}}
    )
    words = ["trigger", "job", "--run-id", "r1", "--param", "n=one", "--json"]

    for trigger in [perdure.start(*words) for _ in range(4)]:
        assert trigger.finish().json["state"] in {"queued", "running"}
    hold.release()

    assert perdure(*words, "--wait").json["state"] == perdure(*words).json["state"] == "success"
    refusal = perdure.refusal("trigger", "job", "--run-id", "r1", "--param", "n=two")
    assert "one" in refusal["message"] and "two" in refusal["message"]
    assert posted(server, "work") == ["one"]


def test_a_misspelt_dag_gets_a_suggestion(perdure):
    perdure.serve({"refunds": {"tasks": {"a": {"value": 1}}}})

    for command in ("trigger", "pause", "unpause"):
        refusal = perdure.refusal(command, "refnds")
        assert refusal["type"] == "NotFoundError" and '"refunds"' in refusal["message"]


def test_a_full_queue_refuses_a_trigger_until_a_run_has_ended(perdure, server):
    hold = server.tool("work").hold_next()
    perdure.serve({"job": {"tasks": {"work": posting(server, "work")}}}, "--queue-size", "1")
    perdure.trigger("job")

    assert perdure.trigger("job", run="r2", code=1)["error"]["type"] == "QueueFullError"
    hold.release()

    eventually(
        lambda: perdure.trigger("job", "--wait", run="r2", code=None).get("state"), "room in the queue"
    )
    assert posted(server, "work") == ["r1", "r2"]
