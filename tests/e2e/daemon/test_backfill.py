"""`backfill` gives past ticks their runs."""

import pytest
from dags import posted, posting
from postgres import on_both_stores
from replies import Reply

pytestmark = on_both_stores


def days(first, last):
    return [f"2020-03-{day:02}" for day in range(first, last + 1)]


def span(first, last):
    return ["backfill", "daily", "--from", f"2020-03-{first:02}", "--to", f"2020-03-{last:02}"]


def actions(backfill):
    return [run["action"] for run in backfill["runs"]]


@pytest.fixture
def daemon(perdure, server):
    tasks = {
        "load": posting(server, "load", "{{ run.date }}"),
        "send": posting(server, "send", "{{ params.to }}", depends_on="load"),
    }
    dag = {"schedule": "30 0 * * *", "timezone": "Europe/Berlin", "end_date": "2020-12-31"}
    return perdure.serve({"daily": dag | {"params": {"to": "ops"}, "tasks": tasks}})


def test_seven_days_of_which_five_have_succeeded_make_two_runs(perdure, server, daemon):
    perdure(*span(2, 6), "--wait")

    backfill = perdure.json(*span(1, 7), "--wait")

    assert actions(backfill) == ["create", *["skip"] * 5, "create"]
    assert sorted(posted(server, "load")) == days(1, 7)
    assert backfill["runs"][1]["run_id"] == "daily@2020-03-01T23:30:00Z"
    assert perdure.runs() == {run["run_id"]: "success" for run in backfill["runs"]}


def test_a_dry_run_lists_the_ticks_and_starts_none(perdure, server, daemon):
    assert actions(perdure.json(*span(1, 3), "--dry-run")) == ["create"] * 3
    assert "daily@2020-03-01T23:30:00Z" in perdure(*span(1, 3), "--dry-run").out
    assert (perdure.runs(), server.requests) == ({}, [])


@pytest.mark.parametrize(
    ("flags", "expected", "loads", "sends"),
    [
        ([], ["skip", "skip"], 2, 2),
        (["--reprocess", "failed"], ["skip", "clear"], 2, 3),
        (["--reprocess", "all"], ["clear", "clear"], 4, 4),
    ],
)
def test_reprocess_chooses_the_runs_that_go_again(perdure, server, daemon, flags, expected, loads, sends):
    server.tool("send").next(Reply("sent"), Reply("refused", 400))
    perdure(*span(1, 2), "--max-active-runs", "1", "--wait", code=1)

    backfill = perdure.json(*span(1, 2), *flags, "--wait")

    assert actions(backfill) == expected
    assert (server.tool("load").count, server.tool("send").count) == (loads, sends)


def test_max_active_runs_takes_the_days_in_order_with_their_params(perdure, server, daemon):
    first = server.tool("load").hold_next()

    runs = perdure.json(*span(1, 4), "--max-active-runs", "1", "--param", "to=audit")["runs"]
    first.wait()

    waiting = perdure.status(runs[1]["run_id"])
    assert waiting["state"] == "queued" and "backfill" in waiting["reason"]
    first.release()
    perdure.ended(runs[-1]["run_id"])
    assert (posted(server, "load"), posted(server, "send")) == (days(1, 4), ["audit"] * 4)


def test_a_bad_backfill_starts_nothing(perdure, daemon):
    for words, hint in [
        (span(7, 1), "before its start"),
        (span(1, 7)[:4], "--to"),
        (span(1, 32), "2020-03-32"),
        ([*span(1, 7), "--reprocess", "some"], "failed or all"),
        ([*span(1, 7), "--max-active-runs", "0"], "at least 1"),
        ([*span(1, 7), "--param", "too=x"], "too"),
    ]:
        assert hint in perdure.refusal(*words, code=2)["message"]
    assert perdure.runs() == {}


def test_without_a_daemon_the_runs_go_on_in_the_foreground(perdure, server, daemon):
    daemon.stop()

    perdure(*span(1, 3))

    assert sorted(posted(server, "load")) == days(1, 3)
    assert list(perdure.runs().values()) == ["success"] * 3


def test_a_long_backfill_makes_every_run_without_a_daemon_too(perdure):
    perdure.serve({"hourly": {"schedule": "@hourly", "tasks": {"a": {"value": 1}}}}).stop()
    runs = perdure.json("backfill", "hourly", "--from", "2020-01-01", "--to", "2020-01-06")["runs"]
    assert [run["state"] for run in runs] == ["success"] * 144
