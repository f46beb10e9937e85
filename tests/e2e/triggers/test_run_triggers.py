"""`run` triggers fire once for each ending, whoever ended the run, and never in a loop."""

import pytest
from postgres import on_both_stores
from triggered import Triggered, recording_dag
from waiting import eventually

IMPORT = {"params": {"rows": 3}, "tasks": {"load": {"value": "{{ 6 / params.rows }}"}}}
QUICK_TASKS = {"tasks": {"note": {"value": 1}}}


def report_dag(server, state="success", **keys):
    trigger = {"run": {"dag": "import", "state": state}, "params": {"text": "{{ ended }}"}} | keys
    return recording_dag(server, after=trigger)


def test_each_wanted_ending_fires_with_what_the_run_was_and_gave(perdure, server):
    report = report_dag(server, ["success", "failed"], when="ended.params.rows != 1")
    api = Triggered(perdure, server, {"import": IMPORT, "report": report})

    api.local.finish("import", "r1", date="2026-03-01")
    [first] = api.recorded(1)
    api.local.finish("import", "r2", params={"rows": 1})
    api.states(2)
    api.local.finish("import", "r3", params={"rows": 0})
    failed = api.recorded(2)[1]
    api.local("clearRun", "r1")

    assert first == {"id": "r1", "dag": "import", "state": "success", "date": "2026-03-01", "params": {"rows": 3}, "output": 2}  # fmt: skip
    assert (failed["id"], failed["state"], failed["output"]) == ("r3", "failed", None)
    assert api.recorded(3) == [first, failed, first]
    assert api.states() == ["started", "filtered", "started", "started"]
    started = perdure.status(api.deliveries()[0]["run_id"])
    assert (started["date"], started["created_by"]) == ("2026-03-01", "trigger after after r1")


def test_an_id_makes_the_endings_of_one_run_one_event(perdure, server):
    api = Triggered(perdure, server, {"import": IMPORT, "report": report_dag(server, id="ended.id")})
    api.local.finish("import", "r1")
    api.states(1)

    api.local("clearRun", "r1")

    assert api.states(2) == ["started", "duplicate"] and len(api.recorded(1)) == 1


@on_both_stores
def test_endings_without_a_daemon_fire_later_each_as_it_was(perdure, server):
    api = Triggered(perdure, server, {"import": IMPORT, "report": report_dag(server)})
    api.daemon.stop()

    perdure("run", "dags/import.json", "--run-id", "r1")
    perdure.write({**IMPORT, "tasks": {"load": {"value": "again"}}}, "dags/import.json")
    perdure("clear", "r1")
    assert list(perdure.runs()) == ["r1"]
    assert "a trigger has not fired" in str(perdure("purge", "r1", code=None))
    api.start_again()

    assert {each["output"] for each in api.recorded(2)} == {2, "again"}
    eventually(lambda: perdure("purge", "r1", code=None).code == 0, "the purge")
    assert server.tool("record").count == 2


@on_both_stores
def test_kills_neither_lose_nor_double_a_firing(perdure, server):
    report = report_dag(server) | QUICK_TASKS
    api = Triggered(perdure, server, {"import": IMPORT, "report": report})

    for life in range(1 if "PERDURE_STORE" in perdure.env else 4):
        for n in range(6):
            api.local("startRun", dag="import", run_id=f"r{life}-{n}")
        api.crash()

    imports = perdure.runs("--dag", "import")
    api.states(len(imports))
    fired = [api.local.ended(run)["params"]["text"]["id"] for run in perdure.runs("--dag", "report")]
    assert sorted(fired) == sorted(imports) and set(api.states()) == {"started"}


def test_several_daemons_fire_once_for_an_ending_in_any_of_them(perdure, server, cluster):
    cluster.write(**{"import": IMPORT, "report": report_dag(server)})
    machines = cluster.start_three()

    for n in range(6):
        machines[n % 3].api("startRun", dag="import", run_id=f"r{n}")
    perdure("run", "dags/import.json", "--run-id", "r6")

    eventually(lambda: list(perdure.runs().values()) == ["success"] * 14, "the runs")
    assert sorted(each["text"]["id"] for each in server.tool("record").arguments) == [
        f"r{n}" for n in range(7)
    ]


def test_a_paused_follower_holds_the_ending_which_a_purge_of_that_run_does_not_lose(perdure, server):
    api = Triggered(perdure, server, {"import": IMPORT, "report": report_dag(server)})
    perdure("pause", "report")
    api.local.finish("import", "r1")
    assert api.states(1) == ["held"]

    eventually(lambda: perdure("purge", "r1", code=None).code == 0, "the purge")
    perdure("unpause", "report")

    assert [each["output"] for each in api.recorded(1)] == [2]


def test_a_task_gains_no_rights_through_a_run_that_a_trigger_starts(perdure, server):
    told = {"on": "run_success", "shell": f"perdure pause import --data {perdure.data} 2>> ../said || true"}
    api = Triggered(perdure, server, {"import": IMPORT, "report": report_dag(server) | {"notify": [told]}})

    api.local.finish("import", "r1")

    assert "needs a token" in eventually(lambda: perdure.lines("said"), "the command to be refused")[0]
    assert not api.local("getDag", "import")["paused"]


def test_validate_warns_of_a_followed_dag_that_the_folder_lacks(perdure, server):
    perdure.write(report_dag(server), "dags/report.json")
    assert "follows the DAG import, which is not in this folder" in perdure("validate", "dags").err
    perdure.write(IMPORT, "dags/import.json")
    assert perdure("validate", "dags").err == ""


def following(*dags):
    return {"triggers": {f"after_{n}": {"run": dag} for n, dag in enumerate(dags)}} | QUICK_TASKS


@pytest.mark.parametrize(
    ("dags", "runs", "why"),
    [
        ({"a": following("a")}, 2, "would be a loop"),
        ({"a": following("b"), "b": following("a")}, 3, "would be a loop"),
        ({"a": QUICK_TASKS, "b": following("a") | {"tasks": {"call": {"dag": "a"}}}}, 3, "would be a loop"),
        (
            {"a": QUICK_TASKS} | {chr(98 + n): following(chr(97 + n)) for n in range(20)},
            17,
            "16 triggers in a row",
        ),
    ],
    ids=["itself", "each other", "through a child", "too long"],
)
def test_a_chain_of_triggers_ends(perdure, server, dags, runs, why):
    api = Triggered(perdure, server, dags)

    api.local("startRun", dag="a")

    eventually(lambda: "failed" in api.states(), "the chain to be cut")
    assert why in api.deliveries()[-1]["reason"]
    eventually(lambda: list(perdure.runs().values()) == ["success"] * runs, f"{runs} runs")


def test_an_ending_waits_for_a_triggers_file_that_is_gone_for_a_moment(perdure, server):
    api = Triggered(perdure, server, {"import": IMPORT, "report": report_dag(server)})
    (perdure.folder / "dags/report.json").unlink()
    eventually(lambda: len(api.local("listDags")["dags"]) == 1, "the file to go")
    api.local.finish("import", "r1")

    perdure.write(report_dag(server), "dags/report.json")

    assert api.recorded(1)[0]["id"] == "r1"
