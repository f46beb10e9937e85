"""Listing runs, retrying and clearing them by a filter, and following a task's log."""

import re

import pytest
from dags import posted, posting
from replies import Reply


@pytest.fixture
def daemon(perdure, server):
    """The runs a1 to a3 of the DAG `a`, and b1 of `b`. All but a2 have failed in `send`, which now works."""
    server.tool("send").always(lambda request: Reply("", 200 if request.json["what"] == "a2" else 400))
    dag = {"tasks": {"load": posting(server, "load"), "send": posting(server, "send", depends_on="load")}}
    daemon = perdure.serve({"a": dag, "b": dag})
    for run in ("a1", "a2", "a3", "b1"):
        perdure.trigger(run[0], "--wait", run=run, code=0 if run == "a2" else 1)
    server.tool("send").always(Reply("sent"))
    server.requests.clear()
    return daemon


def ids(runs):
    return sorted(run["run_id"] for run in runs)


@pytest.mark.parametrize("served", [True, False], ids=["daemon", "no daemon"])
def test_retry_takes_the_failed_runs_of_one_dag(perdure, server, daemon, served):
    if not served:
        daemon.stop()

    statuses = perdure.json("retry", "--dag", "a", *(["--wait"] if served else []))

    assert (ids(statuses), {status["state"] for status in statuses}) == (["a1", "a3"], {"success"})
    assert (posted(server, "load"), sorted(posted(server, "send"))) == ([], ["a1", "a3"])
    assert perdure.runs("--state", "failed") == {"b1": "failed"}
    assert perdure.json("retry", "--dag", "a") == []


def test_a_dry_run_in_bulk_changes_nothing(perdure, server, daemon):
    before = perdure.json("runs")

    for command, tasks in [("retry", ["send"]), ("clear", ["load", "send"])]:
        words = [command, "--state", "failed", "--since", "1h", "--dry-run"]
        forecasts = perdure.json(*words)
        assert ids(forecasts) == ["a1", "a3", "b1"]
        assert [[task["id"] for task in forecast["tasks"]] for forecast in forecasts] == [tasks] * 3
        assert "b1" in perdure(*words).out

    assert perdure.json("retry", "--since", "2090-01-01") == []
    assert (perdure.json("runs"), server.requests) == (before, [])


def test_clear_takes_one_task_of_many_runs_with_the_mended_file(perdure, server, daemon):
    send = posting(server, "mended", depends_on="load")
    perdure.write({"tasks": {"load": posting(server, "load"), "send": send}}, "dags/a.json")

    statuses = perdure.json("clear", "send", "--dag", "a", "--state", "failed", "--wait")

    assert ids(statuses) == sorted(posted(server, "mended")) == ["a1", "a3"]
    assert len(server.requests) == 2


def test_a_run_that_cannot_be_cleared_does_not_stop_the_others(perdure, server, daemon):
    (perdure.folder / "dags/b.json").unlink()

    results = perdure.json("clear", "--state", "failed", "--only-failed", "--wait", code=1)

    assert ids(result for result in results if "error" in result) == ["b1"]
    assert sorted(posted(server, "send")) == ["a1", "a3"]


def test_neither_a_run_nor_a_filter_is_bad_usage(perdure, server, daemon):
    for words in ("retry", "clear", "clear --yes", "retry --state broken", "retry a1 send --dag a"):
        assert perdure.refusal(*words.split(), code=2)["type"] == "UsageError"
    assert server.requests == []


def test_runs_shows_counts_and_pages(perdure, daemon):
    first = perdure("runs", "--limit", "3")
    text = first.out + first.err
    cursor = re.search(r"--cursor '?([^\s'`]+)", text)

    assert "3 failed" in text and "1 success" in text
    assert re.findall(r"^[ab]\d", first.out, re.MULTILINE) == ["b1", "a3", "a2"]
    assert cursor and ids(perdure.json("runs", "--limit", "3", "--cursor", cursor[1])) == ["a1"]
    assert "2 failed" in perdure("runs", "--dag", "a").out


def test_logs_follow_prints_each_line_once_and_ends_with_the_task(perdure, server):
    server.tool("slow").hold_next()
    script = "echo early >&2; until test -e ../go; do sleep 0.02; done; echo later >&2"
    perdure.serve({"job": {"tasks": {"work": {"shell": script}, "slow": posting(server, "slow")}}})
    perdure.trigger("job")

    follower = perdure.start("logs", "r1", "work", "--follow")
    follower.wait_for("early")
    perdure.write("", "go")

    followed = follower.finish().out
    assert re.findall("early|later|success", followed) == ["early", "later", "success"]
    assert followed == perdure("logs", "r1", "work", "--follow").out == perdure("logs", "r1", "work").out


def test_an_empty_or_misspelt_filter_is_refused(perdure):
    perdure.serve({"greeting": {"tasks": {"a": {"value": 1}}}})
    assert perdure.json("retry", "--dag", "greeting") == []
    perdure("trigger", "greeting", "--wait")
    assert "one value or more" in perdure.refusal("clear", "--state", "", code=2)["message"]
    assert 'did you mean "greeting"' in perdure.refusal("retry", "--dag", "greting")["message"]
