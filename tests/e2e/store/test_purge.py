"""`purge` and `retention` take content out of the files."""

import base64
import os
import random
import signal

import pytest
from dags import agent_dag
from processes import STRACE
from replies import Reply, asks, says
from waiting import SANITIZED

PLACES = ("param", "item", "argument", "result", "answer", "log", "note", "notified")


def marks(seed):
    """A text for each place that content goes to, too random for compression to hide."""
    source = random.Random(seed)
    return {place: base64.b32encode(source.randbytes(30)).decode() for place in PLACES}


def in_files(perdure, texts):
    files = [path for path in perdure.data.rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    return {
        place
        for place, text in texts.items()
        if any(text[at : at + 12].encode() in stored for at in (6, 18, 30))
    }


def revealing_dag(server, texts, **keys):
    server.model().script(asks(("issue_refund", {"order": texts["argument"]})), says(texts["answer"]))
    server.tool("issue_refund").always(Reply(texts["result"]))
    server.tool("chat").always(Reply(status=500))
    dag = agent_dag(
        server,
        {"issue_refund": {"key": "{{ args.order }}", "approval": "always"}},
        on_interrupt="wait",
        for_each=["{{ params.item }}"],
        for_each_key="{{ item }}",
    )
    dag["tasks"]["print"] = {"shell": "cat >&2", "stdin": "{{ params.log }}"}
    dag["params"] = dict.fromkeys(("param", "item", "log", "notified"), "none")
    return dag | keys


def finish_revealing_run(perdure, dag, texts, run="r1"):
    params = [f"--param={name}={texts[name]}" for name in dag["params"]]
    interrupt = perdure.run(dag, *params, run=run, code=3).interrupt
    perdure.json("approve", interrupt["id"], "--note", texts["note"], "--wait")


@pytest.mark.parametrize("daemon", [False, True], ids=["alone", "beside a daemon"])
def test_a_purged_runs_content_is_in_no_file_and_its_neighbour_stays_whole(perdure, server, daemon):
    gone, kept = marks(1), marks(2)
    notify = [
        {"on": ["run_success"], "http": {"url": server.tool("chat").url, "body": "{{ params.notified }}"}}
    ]
    if daemon:
        perdure.serve({})
    finish_revealing_run(perdure, revealing_dag(server, kept), kept, "r2")
    finish_revealing_run(perdure, dag := revealing_dag(server, gone, notify=notify), gone)
    head = perdure.json("verify", "r1")["head"]
    assert in_files(perdure, gone) == set(PLACES)

    assert perdure.json("purge", "r1")["purged_runs"] == ["r1"]

    assert (in_files(perdure, gone), in_files(perdure, kept)) == (set(), set(PLACES))
    assert perdure.json("verify")["runs"] == 2
    assert perdure.json("verify", perdure.write(perdure("export", "r1").out, "r1.jsonl"), "--head", head)[
        "ok"
    ]
    assert "purged at" in perdure("status", "r1").out and "success (purged)" in perdure("runs").out
    assert perdure.refusal("run", "dag.json", "--run-id", "r1")["type"] == "RunPurgedError"
    assert perdure.refusal("logs", "r1", "print")["type"] == "RunPurgedError"
    assert [each["run_id"] for each in perdure.json("clear", "--dag", "refunds", "--dry-run")] == ["r2"]
    assert perdure.run(dag, run="r3")["state"] == "success"
    assert server.tool("issue_refund").count == 2


def test_a_daemon_purges_what_outlives_its_retention(perdure, server):
    texts = marks(3)
    daemon = perdure.serve({})
    finish_revealing_run(perdure, revealing_dag(server, texts, retention="2s"), texts)

    daemon.wait_for("retention", purged=1)

    assert in_files(perdure, texts) == set()
    assert perdure.json("export", "r1")[-1]["content"] == {
        "type": "run_purged",
        "cause": "retention",
        "state": "success",
    }


def test_without_a_daemon_purge_applies_the_retention(perdure):
    perdure.run({"id": "kept", "tasks": {"greet": {"value": 1}}}, run="r0")
    assert "`retention`" in perdure("purge").err
    perdure.run({"id": "brief", "retention": "1ms", "tasks": {"greet": {"value": 1}}})

    assert "Would purge the content of 1 run:\n  r1\n" in perdure("purge", "--dry-run").out
    assert perdure.json("purge")["purged_runs"] == ["r1"]


@pytest.mark.parametrize("seed", range(4))
def test_a_purge_that_is_killed_is_finished_by_the_next(perdure, seed):
    texts = {"output": marks(seed)["result"]}
    bulk = {"shell": "head -c 6000000 /dev/urandom | base64"}
    perdure.run({"tasks": {"bulk": bulk, "greet": {"value": texts["output"]}}})
    perdure.run({"tasks": {"bulk": bulk}}, run="r2")
    store = perdure.data / "store"
    before = set(os.listdir(store))
    purge = perdure.start("purge", "r1")
    while purge.running and len(set(os.listdir(store)) - before) <= 2 + seed:
        pass
    purge.signal(signal.SIGKILL)
    purge.finish(None)

    perdure("purge")

    assert bool(in_files(perdure, texts)) == (perdure.status()["purged_at"] is None)
    assert perdure.json("verify")["ok"]


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_on_a_terminal_it_asks_first(perdure, answer, code):
    perdure.run({"tasks": {"greet": {"value": 1}}})
    purge = perdure.start("purge", "--older-than", "0s", terminal=True)

    purge.wait_for("Purge? [y/N]")
    purge.type(answer + "\n")

    purge.finish(code)
    assert (perdure.status()["purged_at"] is not None) == (answer == "y")


@pytest.mark.parametrize(("age", "advice"), [("1", "as in 1d"), ("0.001M", "0.001min"), ("0.001 m", "180d")])
def test_an_age_that_may_be_a_slip_purges_nothing(perdure, age, advice):
    dag = {"tasks": {"greet": {"value": 1}}}
    perdure.run(dag)

    assert advice in perdure.refusal("purge", "--older-than", age, "--yes", code=2)["message"]
    assert advice in perdure.run(dag | {"retention": age}, run="r2", code=2)["error"]["message"]
    assert perdure.status()["purged_at"] is None


@pytest.mark.skipif(SANITIZED, reason="LeakSanitizer cannot run under strace")
def test_a_purge_that_is_killed_between_its_commit_and_the_rewrite_is_finished_by_the_next(perdure):
    texts = {"output": marks(0)["result"]}
    perdure.run({"tasks": {"greet": {"value": texts["output"]}}})
    tables = (perdure.data / f"store/{number:06}.sst" for number in range(60))
    new_tables = [f"--trace-path={table}" for table in tables if not table.exists()]
    perdure.launcher = [*STRACE, *new_tables, "--inject=write:signal=KILL", "-o", os.devnull]
    perdure("purge", "r1", code=-signal.SIGKILL)
    perdure.launcher = []
    assert perdure.status()["purged_at"] and in_files(perdure, texts)

    perdure("purge")

    assert not in_files(perdure, texts)
