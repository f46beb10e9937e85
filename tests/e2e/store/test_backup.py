"""`backup` while runs go on, and `restore` into a world that has moved on."""

import shutil
import threading

import pytest
from api import QUICK, Api
from dags import posted, posting, refund_dag


def lose_the_data_folder(perdure):
    shutil.rmtree(perdure.data)


def test_a_restore_holds_runs_and_pauses_schedules_until_told(perdure, server):
    dags = {
        "refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait"),
        "slow": {
            "tasks": {
                "pay": posting(server, "pay", effect="once"),
                "mail": posting(server, "mail", depends_on="pay"),
            }
        },
        "ticks": {"schedule": "every 1s", "tasks": {"tick": posting(server, "tick")}},
        "quick": QUICK,
    }
    daemon = perdure.serve(dags)
    perdure.trigger("quick", "--wait", run="done")
    asking = perdure.trigger("refunds", "--wait", run="asking", code=3).interrupt["id"]
    hold = server.tool("pay").hold_next()
    perdure.trigger("slow", run="paying")
    hold.wait()
    perdure("backup", "saved")
    hold.release()
    perdure.ended("paying")
    daemon.stop()
    lose_the_data_folder(perdure)
    requests = len(server.requests)

    restored = perdure.json("restore", "saved")
    daemon = perdure.serve({})

    assert restored["paused_dags"] == ["ticks"] and restored["held_runs"] >= 2
    daemon.wait_for("held")
    assert perdure.json("approve", asking, "--wait", code=3)["held"]
    assert (
        "perdure resume paying" in perdure("status", "paying").out and "running (held)" in perdure("runs").out
    )
    assert perdure.status("done").task("greet")["output"] == "hello"
    assert [dag["id"] for dag in perdure.json("dags") if dag["paused"]] == ["ticks"]
    assert len(server.requests) == requests

    resumed = {each["run_id"]: each for each in perdure.json("resume", "--all", "--wait", code=1)}

    assert resumed["asking"]["state"] == "success" and server.tool("issue_refund").count == 1
    assert resumed["paying"]["interrupts"][0]["kind"] == "outcome_unknown" and posted(server, "pay") == [
        "paying"
    ]
    assert perdure.json("resume", "--all") == [] and perdure.json("verify")["ok"]


def test_a_backup_under_load_has_all_that_was_acknowledged_before_it(perdure):
    api = Api(perdure, {"quick": QUICK}).local
    acknowledged, enough = [], threading.Event()

    def load():
        while not enough.is_set() and len(acknowledged) < 900:
            acknowledged.append(api("startRun", dag="quick")["run_id"])

    (loader := threading.Thread(target=load)).start()
    expected = {}
    for name in ("one", "two", "three"):
        expected[name] = set(acknowledged)
        perdure("backup", name)
    enough.set()
    loader.join()

    for name, runs in expected.items():
        perdure("restore", name, "--data", f"{name}-data")
        assert runs <= set(perdure.runs("--data", f"{name}-data"))
        assert perdure.json("verify", "--data", f"{name}-data")["ok"]
    assert expected["three"]
    assert [change["action"] for change in api("listChanges")["changes"]] == ["backup"] * 3


def test_neither_command_replaces_anything(perdure):
    perdure.run(QUICK)
    perdure("backup", "saved")
    perdure.run(QUICK, run="r2")

    assert "replaces nothing" in perdure.refusal("backup", "saved")["message"]
    assert "replaces nothing" in perdure.refusal("backup", ".")["message"]
    assert "replaces nothing" in perdure.refusal("restore", "saved")["message"]
    assert "inside the store" in perdure.refusal("backup", ".perdure/store/x", code=2)["message"]
    assert "dag.json" in perdure.refusal("backup", "dag.json")["message"]
    assert (
        "not a finished backup" in perdure.refusal("restore", ".perdure", "--data", "new", code=2)["message"]
    )
    assert (
        "--data" in perdure.refusal("restore", "saved", "--server", "http://127.0.0.1:1", code=2)["message"]
    )
    assert list(perdure.runs()) == ["r2", "r1"]
    assert (perdure.folder / "saved").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", ["flipped", "cut", "missing"])
def test_a_damaged_backup_leaves_no_store(perdure, damage):
    perdure.run(QUICK)
    perdure("backup", "saved")
    lose_the_data_folder(perdure)
    table = next((perdure.folder / "saved").rglob("*.sst"))
    whole = table.read_bytes()
    table.unlink()
    if damage != "missing":
        table.write_bytes(whole[:99] + (bytes([whole[99] ^ 1]) + whole[100:] if damage == "flipped" else b""))

    assert "cannot be restored" in perdure.refusal("restore", "saved")["message"]

    assert list(perdure.data.iterdir()) == []
    table.write_bytes(whole)
    assert perdure.json("restore", "saved")["runs"] == 1


def test_a_restore_brings_no_revoked_token_back_unless_asked(perdure):
    perdure.run(QUICK)
    perdure("token", "create", "eve", "--role", "approver")
    perdure("backup", "saved")
    perdure("token", "revoke", "eve")

    assert perdure.json("restore", "saved", "--data", "new")["revoked_tokens"] == ["eve"]
    assert "eve" not in perdure("token", "list", "--data", "new").out
    assert perdure.json("restore", "saved", "--data", "kept", "--keep-tokens")["revoked_tokens"] == []
    assert "eve" in perdure("token", "list", "--data", "kept").out
