"""Naming a store on PostgreSQL, copying to it, and backing it up."""

import json
import os
import socket

import pytest
from api import QUICK
from dags import refund_dag
from postgres import sql
from processes import STRACE
from waiting import SANITIZED

PASSWORD = "hunter2-is-secret"


def with_password(url):
    return url.replace("tests@", f"tests:{PASSWORD}@")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mysql://db/x",
        f"postgresql://127.0.0.1:1/{PASSWORD}@127.0.0.1:1/x",
        f"postgresql://u:{PASSWORD}@[::1/x",
        f"postgresql://u:{PASSWORD}@h/x?y=z",
    ],
)
def test_a_bad_url_is_refused_without_its_password(perdure, url):
    message = perdure.refusal("runs", "--store", url, code=2)["message"]

    assert "postgresql://USER@HOST:PORT/DATABASE" in message and PASSWORD not in message


def test_a_server_that_is_not_there_is_named_and_no_other_store_is_used(perdure, postgres):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}/x"
        for command in (["run", perdure.write(QUICK)], ["serve", "--dags", "."], ["runs"]):
            error = perdure.refusal(*command, "--store", with_password(f"postgresql://tests@{place}"))
            assert error["type"] == "ConnectionError" and place in error["message"]
            assert PASSWORD not in error["message"]
    assert "does not exist" in perdure.refusal("runs", "--store", f"{postgres.url}/absent")["message"]
    assert not perdure.data.exists()


def test_a_task_that_prints_the_url_leaves_no_password_in_the_journal(perdure, database):
    perdure.env["PERDURE_STORE"] = with_password(database)
    leak = {"shell": "env; env >&2; echo $URL | cut -d: -f3"}

    perdure.run({"tasks": {"leak": leak}}, env={"URL": perdure.env["PERDURE_STORE"]})

    export = perdure("export", "r1").out
    assert "PERDURE_RUN_ID=r1" in export and PASSWORD not in export


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--capacity", "5"], "--store"), (["--store", "postgresql:///x", "--lease", "0s"], "1s to 1h")],
)
def test_flags_for_sharing_are_checked(perdure, flags, advice):
    assert advice in perdure.refusal("serve", "--dags", ".", *flags, code=2)["message"]


def test_the_env_file_can_name_the_store_and_the_folder_then_gets_no_other(perdure, database):
    perdure.write(f"PERDURE_STORE={database}", "env")
    daemon = perdure.serve({"quick": QUICK}, "--env-file", "env")
    perdure.trigger("quick", "--wait")
    assert perdure.runs() == perdure.runs("--store", database) == {"r1": "success"}
    assert [dag["id"] for dag in perdure.json("dags")] == ["quick"]
    daemon.stop()

    for command in (["runs"], ["pool"], ["run", "dags/quick.json"], ["serve", "--dags", "dags"]):
        assert database.partition("@")[2] in perdure.refusal(*command)["message"]

    (perdure.data / "shared-store").unlink()
    assert perdure.run(QUICK, run="r2")["state"] == "success" and list(perdure.runs()) == ["r2"]


def test_a_typed_folder_outranks_the_variable_and_no_daemon_leaves_its_store_behind(perdure, database):
    perdure.env["PERDURE_STORE"] = database
    perdure.run(QUICK, "--data", "own")
    assert (perdure.runs(), perdure.runs("--data", "own")) == ({}, {"r1": "success"})
    (perdure.folder / "dags").mkdir()

    assert "perdure copy" in perdure.refusal("serve", "--dags", "dags", "--data", "own")["message"]

    perdure("copy", "--data", "own")
    perdure.serve({"quick": QUICK}, "--data", "own")
    perdure.trigger("quick", "--data", "own", "--wait", run="r2")
    assert list(perdure.runs()) == ["r2", "r1"]


def test_a_role_needs_only_a_schema_of_its_own(perdure, database):
    role = "owner_of_" + database.rpartition("/")[2]
    sql(database, f"CREATE ROLE {role} LOGIN; CREATE SCHEMA perdure AUTHORIZATION {role}")
    perdure.env["PERDURE_STORE"] = database.replace("tests@", f"{role}@")

    assert perdure.run(QUICK)["state"] == "success" and perdure.json("purge", "r1", "--yes")["purged"] == 1


def test_a_later_schema_is_refused_and_left_alone(perdure, database):
    perdure.env["PERDURE_STORE"] = database
    perdure.run(QUICK)
    sql(database, "UPDATE perdure.version SET number = 99")

    assert "version 99" in perdure.refusal("runs")["message"]
    assert sql(database, "SELECT number FROM perdure.version") == "99"


def test_verify_finds_a_row_that_was_changed(perdure, database):
    perdure.env["PERDURE_STORE"] = database
    perdure.run(QUICK)

    sql(database, "UPDATE perdure.records SET actor = 'mallory' WHERE sequence = 2")

    assert "run r1" in perdure("verify", code=1).out


def test_a_purge_leaves_the_content_in_no_row(perdure, database):
    perdure.env["PERDURE_STORE"] = database
    perdure.run(QUICK)
    perdure.run(QUICK, run="r2")

    perdure("purge", "r1", "--yes")

    kept = "SELECT DISTINCT encode(run, 'escape') FROM perdure.records WHERE position('hello' IN content) > 0"
    assert sql(database, kept) == "r2" and perdure.json("verify")["ok"]


def test_a_purge_that_died_before_it_erased_shows_nothing_and_is_finished_by_the_next(perdure, database):
    perdure.env["PERDURE_STORE"] = database
    perdure.run(QUICK)
    sql(
        database,
        "CREATE TRIGGER dies BEFORE UPDATE ON perdure.records EXECUTE FUNCTION tsvector_update_trigger()",
    )
    kept = "SELECT count(*) FROM perdure.records WHERE position('hello' IN content) > 0"

    assert "until a purge succeeds" in perdure.refusal("purge", "r1", "--yes")["message"]
    assert sql(database, kept) != "0" and "hello" not in perdure("export", "r1").out
    assert perdure.json("verify")["purged"] == 1

    sql(database, "DROP TRIGGER dies ON perdure.records")
    perdure("purge")
    assert sql(database, kept) == "0" and perdure.json("verify")["purged"] == 1


@pytest.mark.skipif(SANITIZED, reason="LeakSanitizer cannot run under strace")
def test_a_backup_outlasts_the_servers_timeouts(perdure, database):
    perdure.run(QUICK, "--store", database)
    timeouts = "SELECT name FROM pg_settings WHERE name LIKE '%transaction%_timeout'"  # Version 17 has two.
    for name in sql(database, timeouts).split():
        sql(database, f"ALTER DATABASE {database.rpartition('/')[2]} SET {name} = '200ms'")
    # The backup's first sync is slow, and its transaction is idle meanwhile.
    perdure.launcher = [
        *STRACE,
        "--trace=fdatasync",
        "--inject=fdatasync:delay_exit=300ms:when=1",
        "-o",
        os.devnull,
    ]

    assert perdure.json("backup", "saved", "--store", database)["bytes"] > 0


def test_a_copy_keeps_a_waiting_run_and_the_old_store_can_only_be_read(perdure, server, database):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    question = perdure.run(dag, code=3).interrupt["id"]
    export = perdure("export", "r1").out

    copied = perdure.json("copy", "--store", database)

    assert (copied["runs"], copied["records"]) == (1, json.loads(export.partition("\n")[0])["records"])
    assert perdure("export", "r1", "--store", database).out == perdure("export", "r1").out == export
    for command in (["approve", question], ["serve", "--dags", "."], ["copy", "--store", database]):
        assert "can now only be read" in perdure.refusal(*command)["message"]
    assert perdure.json("approve", question, "--store", database)["state"] == "success"
    assert server.model().turns == [1, 2, 3] and server.tool("issue_refund").count == 1


def test_a_copy_replaces_nothing_and_takes_no_store_that_is_in_use(perdure, database):
    assert "--store" in perdure.refusal("copy", code=2)["message"]
    assert (
        "no runs or settings"
        in perdure.refusal("restore", "--as-of", "2026-01-01", "--store", database)["message"]
    )
    assert "has no store" in perdure.refusal("copy", "--store", database)["message"]
    daemon = perdure.serve({})
    assert "stop its daemon" in perdure.refusal("copy", "--store", database)["message"]
    daemon.stop()
    perdure.run(QUICK, "--store", database, run="there")

    assert "replaces nothing" in perdure.refusal("copy", "--store", database)["message"]

    assert perdure.run(QUICK)["state"] == "success" and list(perdure.runs("--store", database)) == ["there"]


@pytest.mark.parametrize("table", ["records", "cells"])
def test_a_copy_that_fails_half_way_is_not_used_and_can_be_made_again(perdure, database, table):
    perdure.run(QUICK)
    perdure("pool", "bank", "3")
    perdure("runs", "--store", database)
    rule = "false" if table == "records" else "name <> 'pool/bank'"
    sql(database, f"ALTER TABLE perdure.{table} ADD CONSTRAINT broken CHECK ({rule})")
    perdure.refusal("copy", "--store", database)
    assert "has not finished" in perdure.refusal("runs", "--store", database)["message"]
    sql(database, f"ALTER TABLE perdure.{table} DROP CONSTRAINT broken")
    perdure.run(QUICK, run="r2")

    assert perdure.json("copy", "--store", database)["runs"] == 2
    assert perdure.json("pool", "--store", database)[0]["size"] == 3


def test_a_backup_restores_to_postgresql_or_to_a_folder_with_its_runs_held(
    perdure, server, postgres, database
):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    question = perdure.run(dag, "--store", database, code=3).interrupt["id"]
    perdure("backup", "saved", "--store", database)
    assert "replaces nothing" in perdure.refusal("restore", "saved", "--store", database)["message"]

    with postgres.database() as other:
        for store in (["--store", other], ["--data", "folder"]):
            assert perdure.json("restore", "saved", *store)["held_runs"] == 1
            calls = server.tool("issue_refund").count
            assert perdure.json("approve", question, *store, code=3)["held"]
            assert server.tool("issue_refund").count == calls
            assert (
                perdure.json("resume", "r1", *store)["state"] == "success"
                and perdure.json("verify", *store)["ok"]
            )


def test_after_a_restore_by_postgresqls_own_tools_runs_are_held_and_schedules_paused(
    cluster, perdure, server
):
    cluster.write(
        refunds=refund_dag(server, {"approval": "always"}, on_interrupt="wait"),
        daily=QUICK | {"schedule": "@daily"},
    )
    a = cluster.start("a")
    question = a.api.finish("refunds", "r1").interrupt["id"]
    assert "future" in perdure.refusal("restore", "--as-of", "2999-01-01", code=2)["message"]
    assert "is using the store" in perdure.refusal("restore", "--as-of", "2026-01-01")["message"]
    a.daemon.stop()

    restored = perdure.json("restore", "--as-of", "2026-01-01")

    assert (restored["held_runs"], restored["paused_dags"]) == (1, ["daily"])
    a.start()
    assert a.api("approveInterrupt", question)["held"] and server.tool("issue_refund").count == 0
    a.api("resumeRun", "r1")
    assert a.api.ended("r1")["state"] == "success"
