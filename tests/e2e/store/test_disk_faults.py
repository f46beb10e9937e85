"""When the disk fails, the engine says so and stops. It has acted on nothing unrecorded, and can go on later."""

import os
import resource
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from api import QUICK, Api
from busy_run import REQUESTS, busy_dag, recover_and_check
from dags import refund_dag
from processes import STRACE
from waiting import SANITIZED


def limit_files(process, size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))


def log_size(perdure):
    return max(log.stat().st_size for log in perdure.data.rglob("*.log"))


def run_into_trouble(perdure, server, number, make_trouble):
    """The trouble starts while that request is at the server. Returns the error's message."""
    started = threading.Event()

    def strike(request):
        if server.requests[number - 1 : number] == [request]:
            started.wait()
            make_trouble(run)

    server.before_reply = strike
    run = perdure.start_run(busy_dag(server))
    started.set()
    result = run.finish(1)
    assert result.json["error"]["type"] == "StoreError"
    return result.json["error"]["message"]


@pytest.mark.parametrize("number", range(1, REQUESTS + 1))
def test_a_commit_that_fits_only_in_part(perdure, server, number):
    message = run_into_trouble(perdure, server, number, lambda run: limit_files(run, log_size(perdure) + 50))

    assert "File too large" in message and "free space" in message
    recover_and_check(perdure, server)


def test_a_tool_still_dies_of_a_file_that_is_too_large(perdure):
    task = {"command": ["prlimit", "--fsize=1", "--core=0", "dd", "if=/dev/zero", "of=file", "count=1"]}

    assert "SIGXFSZ" in perdure.run({"tasks": {"fill": task}}, code=1).error("fill")["message"]


def test_a_daemon_acknowledges_no_run_that_it_could_not_write(perdure):
    api = Api(perdure, {"quick": QUICK})
    api.local.finish("quick", "kept")
    limit_files(api.daemon.process, log_size(perdure) + 50)

    with api.local.connect() as connection:
        reply = connection.send(api.local.encode("startRun", dag="quick", run_id="lost")).channel.recv(100)

    assert not reply.startswith(b"HTTP/1.1 2")
    assert "File too large" in api.daemon.process.finish(1).err
    assert Api(perdure, {}).local.finish("quick", "later")["state"] == "success"
    assert perdure.runs() == {"later": "success", "kept": "success"}


@pytest.fixture
def small_disk(perdure):
    """A file system of 1 MiB for the data folder, which only the commands of this test see."""
    perdure.data.mkdir(0o700)
    script = 'mount -t tmpfs -o size=1m,mode=700 none "$0" && echo mounted && read -r _'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, perdure.data]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=perdure.folder
    ) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("this user may not mount a file system")
        perdure.launcher = ["nsenter", f"--target={holder.pid}", "-U", "-m", "-w", "--preserve-credentials"]
        yield Path(f"/proc/{holder.pid}/root{perdure.data}")


def fill(disk):
    with open(disk / "ballast", "wb", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
        while True:
            ballast.write(bytes(4096))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_full_disk(perdure, server, small_disk, number):
    message = run_into_trouble(perdure, server, number, lambda _: fill(small_disk))
    server.settle()
    sent = len(server.requests)

    assert "No space left on device" in message and "free space" in message
    assert "No space left on device" in perdure.refusal("resume", "r1")["message"]
    assert len(server.requests) == sent
    (small_disk / "ballast").unlink()
    recover_and_check(perdure, server)


def test_a_purge_without_room_for_a_copy_rewrites_nothing_until_there_is(perdure, small_disk):
    perdure.run({"tasks": {"bulk": {"shell": "head -c 150000 /dev/urandom | base64"}}}, run="kept")
    # After a rewrite RocksDB has no compaction of its own to start, which would race for the same room.
    perdure.run({"tasks": {"greet": {"value": 1}}}, run="first")
    perdure("purge", "first")
    perdure.run({"tasks": {"greet": {"value": 1}}})
    fill(small_disk)
    os.truncate(small_disk / "ballast", (small_disk / "ballast").stat().st_size - 150_000)

    assert "bytes, and" in perdure.refusal("purge", "r1")["message"]

    (small_disk / "ballast").unlink()
    perdure("purge")
    assert perdure.json("verify")["purged"] == 2


@pytest.mark.parametrize("fate", ["deleted or moved", "replaced"])
def test_an_idle_daemon_whose_store_is_gone_stops_and_says_why(perdure, fate):
    perdure.run({"tasks": {"greet": {"value": 1}}})
    store = perdure.data / "store"
    copy = shutil.copytree(store, perdure.folder / "copy")
    daemon = perdure.serve({})

    daemon.process.signal(signal.SIGSTOP)
    shutil.rmtree(store)
    if fate == "replaced":
        copy.rename(store)
    daemon.process.signal(signal.SIGCONT)

    assert f"was {fate} while it was open" in daemon.process.finish(1).err
    assert fate != "replaced" or perdure.json("verify")["runs"] == 1


def test_a_run_whose_data_folder_is_deleted_makes_no_further_call(perdure, server):
    message = run_into_trouble(perdure, server, 1, lambda _: shutil.rmtree(perdure.data))

    assert "was deleted or moved while it was open" in message
    assert len(server.requests) == 1


def test_a_disk_that_is_full_before_the_store_exists(perdure, server, small_disk):
    fill(small_disk)

    assert "No space left on device" in perdure.run(busy_dag(server), code=1)["error"]["message"]
    (small_disk / "ballast").unlink()
    recover_and_check(perdure, server)


@pytest.mark.skipif(SANITIZED, reason="LeakSanitizer cannot run under strace")
@pytest.mark.parametrize("request_number", range(1, 6))
def test_a_request_does_not_leave_if_the_sync_before_it_fails(perdure, server, request_number):
    """The record is in the page cache, so the journal shows afterwards what the engine had meant to do."""
    logs = [f"--trace-path={perdure.data}/store/{number:06}.log" for number in range(1, 10)]
    fault = f"--inject=fdatasync:error=EIO:when={request_number}"
    perdure.launcher = [*STRACE, "--trace=fdatasync", *logs, fault, "-o", os.devnull]

    error = perdure.run(refund_dag(server), code=1)["error"]

    perdure.launcher = []
    server.settle()
    assert error["type"] == "StoreError" and "Input/output error" in error["message"]
    assert (len(perdure.steps("settle")), len(server.requests)) == (request_number, request_number - 1)
    status = perdure.json("resume", "r1", code=None)
    if request_number == 4:
        assert (status.interrupt["kind"], server.tool("issue_refund").count) == ("outcome_unknown", 0)
        status = perdure.json("resolve", status.interrupt["id"], "--not-ran")
    assert status["state"] == "success"
    assert [request.endpoint for request in server.requests] == [
        "main",
        "lookup_order",
        "main",
        "issue_refund",
        "main",
    ]
