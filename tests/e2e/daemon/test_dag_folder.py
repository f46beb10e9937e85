"""The daemon follows its folder, and a bad file harms no other."""

from pathlib import Path

import pytest
from dags import refund_dag
from waiting import eventually


def saying(word, **keys):
    return {"description": word, "tasks": {"say": {"value": word}}, **keys}


def listed(perdure):
    return {Path(dag["file"]).name: dag for dag in perdure.json("dags")}


def shown(perdure, name, look):
    """Waits until `dags` has an entry for the file that passes `look`."""
    return eventually(lambda: (dag := listed(perdure).get(name)) and look(dag) and dag, f"a change to {name}")


def said(perdure, dag):
    return perdure.json("trigger", dag, "--wait").task("say")["output"]


def test_a_file_is_added_edited_and_removed(perdure):
    perdure.serve({})

    perdure.write(saying("one"), "dags/team/job.json")
    shown(perdure, "job.json", lambda dag: dag["runnable"])
    assert said(perdure, "job") == "one"

    perdure.write(saying("two"), "dags/team/job.json")
    shown(perdure, "job.json", lambda dag: dag["description"] == "two")
    assert said(perdure, "job") == "two"

    (perdure.folder / "dags/team/job.json").unlink()
    eventually(lambda: not listed(perdure), "the DAG to go")
    assert perdure.refusal("trigger", "job")["type"] == "NotFoundError"
    assert list(perdure.runs("--dag", "job").values()) == ["success"] * 2


@pytest.mark.parametrize("broken", ["tasks:\n  say: {valeu: two}\n", "tasks:\n  say: {value: [two\n", ""])
def test_a_broken_file_keeps_its_last_good_version_even_over_a_restart(perdure, broken):
    perdure.write("tasks:\n  say: {value: one}\n", "dags/job.yaml")
    daemon = perdure.serve({"other": saying("other")})

    perdure.write(broken, "dags/job.yaml")
    shown(perdure, "job.yaml", lambda dag: dag["errors"])
    assert (said(perdure, "job"), said(perdure, "other")) == ("one", "other")
    assert "job.yaml" in daemon.wait_for("dags", level="error")["message"]

    daemon.stop()
    perdure.serve({})
    (error, *_) = listed(perdure)["job.yaml"]["errors"]
    assert error["message"] in perdure("dags").out
    assert said(perdure, "job") == "one"

    perdure.write("tasks:\n  say: {value: three}\n", "dags/job.yaml")
    shown(perdure, "job.yaml", lambda dag: not dag["errors"])
    assert said(perdure, "job") == "three"


def test_a_file_that_was_never_valid_shows_its_place_and_cannot_run(perdure):
    perdure.write("tasks:\n  say: {value: 1, depends_on: nobody}\n", "dags/job.yaml")
    perdure.serve({})

    dag = listed(perdure)["job.yaml"]

    assert (dag["runnable"], [error["line"] for error in dag["errors"]]) == (False, [2])
    assert "job.yaml:2:" in perdure.refusal("trigger", "job", code=2)["message"]


def test_an_id_stays_with_its_first_file_until_that_goes(perdure):
    daemon = perdure.serve({"z": saying("first", id="job")})

    perdure.write(saying("second", id="job"), "dags/a.json")
    shown(perdure, "a.json", lambda dag: "z.json" in str(dag["errors"]))
    daemon.stop()
    perdure.serve({})
    assert said(perdure, "job") == "first"

    (perdure.folder / "dags/z.json").unlink()
    shown(perdure, "a.json", lambda dag: dag["runnable"] and not dag["errors"])
    assert said(perdure, "job") == "second"


@pytest.mark.parametrize("place", ["shared/models.json", "../outside/models.json"])
def test_an_edit_to_an_include_reaches_the_dag(perdure, server, place):
    dag = refund_dag(server) | {"include": [place]}
    perdure.write({"models": dag.pop("models")}, f"dags/{place}")
    perdure.serve({"refunds": dag})

    perdure.write({"models": {}}, f"dags/{place}")
    shown(perdure, "refunds.json", lambda dag: dag["errors"])
    perdure.trigger("refunds", "--wait")
    perdure.write({"models": {"main": server.model().definition(name="newer")}}, f"dags/{place}")
    shown(perdure, "refunds.json", lambda dag: not dag["errors"])
    perdure.trigger("refunds", "--wait", run="r2")

    assert [request.json["model"] for request in server.model().requests] == ["main"] * 3 + ["newer"] * 3
    assert list(listed(perdure)) == ["refunds.json"]


def test_backups_and_data_are_passed_over(perdure):
    for name in (
        "job.json~",
        ".job.json.swp",
        "#job.json#",
        "job.bak.json",
        "job copy.json",
        ".git/job.json",
    ):
        perdure.write(saying("stale"), f"dags/{name}")
    data = {"orders.json": "[1, 2]", "half.json": '{"a": ', "site.yaml": "title: Home", "x.yml": b"\xff\x00"}
    for name, content in data.items():
        perdure.write(content, f"dags/{name}")

    daemon = perdure.serve({"job": saying("fresh")})

    assert (list(listed(perdure)), said(perdure, "job")) == (["job.json"], "fresh")
    assert daemon.events(level="error") == []


def test_a_run_keeps_its_definition_when_the_file_changes(perdure, server):
    hold = server.tool("slow").hold_next()
    tasks = {"slow": {"http": server.tool("slow").url}, "say": {"depends_on": "slow", "value": "old"}}
    perdure.serve({"job": {"tasks": tasks}})
    perdure.trigger("job")

    perdure.write(saying("new"), "dags/job.json")
    shown(perdure, "job.json", lambda dag: dag["description"] == "new")
    hold.release()

    assert perdure.ended().task("say")["output"] == "old"
