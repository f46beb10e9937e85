"""Waits under backup, restore, copy and purge."""

import shutil

from dags import posted
from stored import file_bytes
from waiting import eventually
from waits import follow, paying, save


def family(server):
    child = {"tasks": {"go": {"wait_for": "go"}, "pay": paying(server, "paid", depends_on="go")}}
    return {"parent": {"tasks": {"vendor": {"dag": "child"}}}, "child": child}


def test_a_restored_child_takes_its_signal_but_acts_only_once_it_is_resumed(perdure, server):
    save(perdure, False, **family(server))
    [child] = follow(perdure, "parent", code=3).task("vendor")["children"]
    perdure("backup", "saved")
    shutil.rmtree(perdure.data)
    perdure("restore", "saved")
    perdure.serve({})

    assert perdure.json("signal", "go")["state"] == "delivered"
    perdure("resume", "r1", "--wait", code=3)

    assert "a restore holds" in perdure.status()["reason"]
    assert posted(server, "pay") == []
    perdure("resume", child)
    assert (perdure.ended()["state"], posted(server, "pay")) == ("success", ["paid"])


def test_a_child_that_a_restore_lost_is_made_again_with_the_same_idempotency_keys(perdure, server):
    parent = {"tasks": {"ok": {"ask": "Pay?"}, "vendor": {"dag": "child", "depends_on": "ok"}}}
    save(perdure, False, parent=parent, child={"tasks": {"pay": paying(server, effect="idempotent")}})
    follow(perdure, "parent", code=3)
    perdure("backup", "saved")
    perdure("answer", "r1-i1", "--value", "yes")
    shutil.rmtree(perdure.data)
    perdure("restore", "saved")

    perdure("answer", "r1-i1", "--value", "yes", code=3)
    perdure("resume", "r1")

    first, second = server.tool("pay").keys
    assert first == second


def test_a_sleeper_keeps_its_place_through_a_copy_to_postgresql(perdure, server, database):
    tasks = {"nap": {"sleep": "{{ params.length }}"}, "pay": paying(server, depends_on="nap")}
    daemon = save(perdure, True, job={"max_active_runs": 1, "params": {"length": "3d"}, "tasks": tasks})
    perdure.trigger("job")
    perdure.trigger("job", "--param", "length=0", run="r2")
    daemon.stop()
    perdure.env["PERDURE_STORE"] = database
    perdure("copy")

    perdure.serve({})

    eventually(lambda: "max_active_runs" in (perdure.status("r2")["reason"] or ""), "r2 to be queued again")
    assert posted(server, "pay") == []


def test_a_purge_takes_a_payload_that_was_kept_out_of_the_files(perdure, server):
    save(perdure, True, job={"tasks": {"go": {"wait_for": {"signal": "go", "key": "k"}}}})
    perdure("signal", "go", "k", "--payload", "card 4111-of-Ada")
    follow(perdure, "job")
    assert b"4111-of-Ada" in file_bytes(perdure.data)

    perdure("purge", "r1")

    assert b"4111-of-Ada" not in file_bytes(perdure.data)
