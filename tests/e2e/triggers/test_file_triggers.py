"""`files` triggers fire once for each finished file's content."""

import hashlib
import itertools
import os

import pytest
from postgres import on_both_stores
from triggered import Triggered, recording_dag
from waiting import eventually


def invoices_dag(server, pattern="drop/*.pdf", **keys):
    trigger = {"files": {"path": pattern, "settle": "50ms"}, "params": {"text": "{{ file.name }}"}} | keys
    return recording_dag(server, invoice=trigger)


class Drop:
    def __init__(self, perdure, server):
        self.folder = perdure.folder / "dags" / "drop"
        self.folder.mkdir(parents=True)
        self._tool = server.tool("record")
        self._probes = itertools.count()

    def put(self, name, text):
        (self.folder / name).write_text(text)

    def fired(self, api):
        """The names that have fired, once a file that is newer than all of them has."""
        probe = f"probe{next(self._probes)}.pdf"
        self.put(probe, probe)
        eventually(lambda: {"text": probe} in self._tool.arguments, f"{probe} to fire")
        return sorted(name for name in api.recorded(1) if not name.startswith("probe"))


@pytest.fixture
def drop(perdure, server):
    return Drop(perdure, server)


@on_both_stores
def test_each_content_fires_once_under_any_name_and_through_a_kill(perdure, server, drop):
    drop.put("a.pdf", "one")
    api = Triggered(perdure, server, {"pay": invoices_dag(server)})
    assert drop.fired(api) == ["a.pdf"]

    (drop.folder / "a.pdf").touch()
    drop.put("copy.pdf", "one")
    drop.put("b.pdf", "two")
    assert drop.fired(api) == ["a.pdf", "b.pdf"]
    [copy] = [each for each in api.deliveries() if each["state"] != "started"]
    assert (copy["state"], copy["reason"]) == ("duplicate", str(drop.folder / "copy.pdf"))
    api.crash()
    drop.put("b.pdf", "three")

    assert drop.fired(api) == ["a.pdf", "b.pdf", "b.pdf"]


@pytest.mark.parametrize("owner", ["the daemon's user", "another"])
def test_a_file_that_is_still_open_for_writing_does_not_fire_however_long_it_rests(
    perdure, server, drop, owner
):
    if owner == "another":
        if os.geteuid() != 0:
            pytest.skip("only root can give a file away")
        perdure.launcher = ["setpriv", "--bounding-set", "-lease"]
    api = Triggered(perdure, server, {"pay": invoices_dag(server)})
    assert drop.fired(api) == []

    with (drop.folder / "slow.pdf").open("wb", buffering=0) as upload:
        if owner == "another":
            os.fchown(upload.fileno(), 12345, 12345)
        upload.write(b"the first half, ")
        assert drop.fired(api) == drop.fired(api) == []
        upload.write(b"and the second")

    assert drop.fired(api) == ["slow.pdf"]
    assert hashlib.sha256(b"the first half, and the second").hexdigest() in [
        each["id"] for each in api.deliveries()
    ]


def test_a_file_does_not_fire_before_it_has_settled_whatever_its_time_says(perdure, server, drop):
    dag = invoices_dag(server)
    dag["triggers"]["slow"] = {"files": {"path": "drop/*.csv", "settle": "1h"}, "params": {"text": "slow"}}
    drop.put("old.csv", "one")
    os.utime(drop.folder / "old.csv", (0, 0))
    api = Triggered(perdure, server, {"pay": dag})

    assert drop.fired(api) == drop.fired(api) == []


def test_only_finished_regular_files_that_are_wanted_fire(perdure, server, drop):
    api = Triggered(perdure, server, {"pay": invoices_dag(server, "drop/*", when="file.name != 'draft'")})
    for name in (".hidden", "a.pdf.part", "b.crdownload", "draft", "{{ 1 }} [x]*"):
        drop.put(name, name)
    (drop.folder / "folder").mkdir()
    (drop.folder / "link").symlink_to(perdure.folder / perdure.write("private", "private.txt"))
    os.mkfifo(drop.folder / "pipe")
    assert drop.fired(api) == ["{{ 1 }} [x]*"]

    (drop.folder / "a.pdf.part").rename(drop.folder / "a.pdf")
    (drop.folder / "draft").rename(drop.folder / "final")

    assert drop.fired(api) == ["a.pdf", "final", "{{ 1 }} [x]*"]


def test_a_folder_that_comes_later_is_found_and_the_run_is_told_of_its_file(perdure, server):
    dag = invoices_dag(server, "../in/*/*.pdf", params={"text": "{{ file }}"})
    api = Triggered(perdure, server, {"pay": dag})

    path = perdure.folder / perdure.write("one", "in/acme/a.pdf")

    digest = hashlib.sha256(b"one").hexdigest()
    assert api.recorded(1) == [{"path": str(path), "name": "a.pdf", "size": 3, "sha256": digest}]


def test_a_paused_dags_files_wait_where_they_are(perdure, server, drop):
    other = invoices_dag(server, "drop/probe*.pdf")
    api = Triggered(perdure, server, {"pay": invoices_dag(server, "drop/*.csv"), "other": other})
    perdure("pause", "pay")
    drop.put("kept.csv", "one")
    drop.put("withdrawn.csv", "two")
    assert drop.fired(api) == drop.fired(api) == []

    (drop.folder / "withdrawn.csv").unlink()
    perdure("unpause", "pay")

    api.recorded(3)
    assert drop.fired(api) == ["kept.csv"]


def test_a_renamed_dag_does_not_fire_for_its_files_again(perdure, server, drop):
    api = Triggered(perdure, server, {"pay": invoices_dag(server)})
    drop.fired(api)

    (perdure.folder / "dags/pay.json").rename(perdure.folder / "dags/settle.json")

    eventually(lambda: "under a new name" in perdure("dags").out, "the file to be refused")


def test_a_dropped_file_never_runs_as_a_dag_even_while_the_watching_one_is_broken(perdure, server, drop):
    dropped = {"id": "pay", "tasks": {"take": {"shell": "true"}}}
    perdure.write(dropped, "dags/drop/a.json")
    api = Triggered(perdure, server, {"pay": invoices_dag(server)})

    def runnable(count):
        eventually(lambda: len(api.local("listDags")["dags"]) == count, f"{count} files to be seen")
        return [each["file"] for each in api.local("listDags")["dags"] if each["runnable"]]

    perdure.write(dropped | {"id": "new"}, "dags/drop/deeper/b.json")
    assert runnable(3) == [str(perdure.folder / "dags/pay.json")]
    assert "watches this folder" in perdure("validate", "dags", code=2).err
    api.daemon.stop()
    perdure.write({"tasks": {"broken": {}}}, "dags/pay.json")
    api.start_again()
    assert runnable(3) == [str(perdure.folder / "dags/pay.json")]


def test_several_daemons_that_see_one_file_start_one_run(perdure, server, cluster, drop):
    cluster.write(pay=invoices_dag(server))
    cluster.start_three()

    for n in range(6):
        drop.put(f"{n}.pdf", str(n))

    eventually(lambda: list(perdure.runs().values()) == ["success"] * 6, "the runs")
    assert sorted(each["text"] for each in server.tool("record").arguments) == [f"{n}.pdf" for n in range(6)]
    assert [each["state"] for each in perdure.json("deliveries")] == ["started"] * 6


@pytest.mark.parametrize("pattern", ["../dags/*.pdf", "drop/../*.pdf", ".//*.pdf", "../*/*.pdf"])
def test_a_pattern_cannot_reach_the_dags_own_folder_by_another_way(perdure, server, pattern):
    perdure.write(invoices_dag(server, pattern), "dags/pay.json")

    assert "dropped among the DAGs" in perdure("validate", "dags", code=2).err


def test_the_trigger_of_a_dropped_file_refuses_nothing(perdure, server):
    perdure.write(invoices_dag(server), "dags/pay.json")
    perdure.write(invoices_dag(server, "../team/*"), "dags/drop/dropped.json")
    perdure.write({"tasks": {"note": {"value": 1}}}, "dags/team/other.json")

    refused = perdure("validate", "dags", code=2).err

    assert "dropped.json" in refused and "other.json" not in refused
