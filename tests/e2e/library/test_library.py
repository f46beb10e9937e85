"""examples/library, built outside the tree against the installed library, and the CLI on its store."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import Perdure
from postgres import on_both_stores
from replies import asks, provider_error, says
from stored_format import FORMATS
from waiting import SANITIZED, eventually

PROJECT = Path(__file__).parents[3]
SHIPPED = "The order is paid for and on its way.\n"
A_DAG = {"id": "chores", "tasks": {"sweep": {"shell": "echo swept >> swept.log"}}}


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(binary, tmp_path_factory):
    if not (binary.parent / "cmake_install.cmake").exists():
        pytest.skip("PERDURE_BIN is not in a CMake build folder")
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", binary.parent, "--prefix", folder, "--component", "library")
    return folder


@pytest.fixture(scope="module")
def example(binary, prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    shutil.copytree(PROJECT / "examples/library", folder / "source")
    compiler = re.search(r"CMAKE_CXX_COMPILER:\w+=(.+)", (binary.parent / "CMakeCache.txt").read_text())[1]
    flags = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
    flags += " -fsanitize=address,undefined" if SANITIZED else ""
    settings = {"PREFIX_PATH": prefix, "CXX_COMPILER": compiler, "CXX_FLAGS": flags}
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    output_of("cmake", "-S", folder / "source", "-B", folder / "build", "-G", "Ninja", *options)
    output_of("cmake", "--build", folder / "build")
    return folder / "build/checkout"


@pytest.fixture
def checkout(example, tmp_path):
    """The example, in the folder that `perdure` works in."""
    with Perdure(example, tmp_path) as program:
        yield program


@pytest.fixture
def model(server, checkout):
    """The example's model, over HTTP."""
    served = server.model("seller")
    served.script(
        asks(("charge_card", {"amount": 850})), asks(("ship_order", {"address": "Quay"})), says("Sent.")
    )
    checkout.env |= {"MODEL_URL": served.url, "MODEL_NAME": "seller", "MODEL_API_KEY": "key-0123456789"}
    return served


def effects(program):
    return len(program.lines("charges.log")), len(program.lines("shipments.log"))


def test_the_installation_shows_nothing_of_what_it_is_built_on(prefix):
    headers = {f"perdure/{path.name}": path.read_text() for path in (prefix / "include/perdure").iterdir()}
    assert "perdure/perdure.hpp" in headers
    for text in headers.values():
        for included in re.findall(r"^\s*#\s*include\s*(\S+)", text, re.MULTILINE):
            assert re.fullmatch(r"<[a-z_]+>", included) or included.strip('"') in headers
    (library,) = prefix.glob("lib*/**/libperdure.so")
    assert "[libperdure.so.2]" in output_of("readelf", "--dynamic", library)
    exported = output_of("nm", "-DC", "--defined-only", "--format=just-symbols", library).splitlines()
    assert exported and all(name.startswith("perdure::v1::") for name in exported)
    assert (
        "INTERFACE_LINK_LIBRARIES" not in (library.parent / "cmake/perdure/perdure-targets.cmake").read_text()
    )


def test_another_process_approves_and_the_card_is_charged_once(checkout):
    assert "r1-i1 waits: ship_order" in checkout("start", "r1", code=3).out
    assert effects(checkout) == (1, 0)
    assert "only with a decision" in checkout("resume", "r1", code=1).err
    for _ in range(2):
        assert checkout("approve", "r1", "r1-i1").out == SHIPPED
        assert effects(checkout) == (1, 1)


@on_both_stores
def test_the_cli_records_an_undo_and_the_program_carries_it_out(checkout, perdure):
    checkout.env |= {name: perdure.env[name] for name in perdure.env.keys() & {"PERDURE_STORE"}}
    checkout("start", "r1", code=3)
    checkout("approve", "r1")
    assert "charge_card" in perdure("undo", "r1", "--dry-run").out

    assert "when it calls resume()" in perdure("undo", "r1", "--yes").err
    assert "r1-i2 waits: ship_order" in checkout("resume", "r1", code=3).out
    perdure("answer", "r1-i2", "--value", "keep")
    assert checkout.lines("refunds.log") == []

    for _ in range(2):
        assert "CancelledError" in checkout("resume", "r1", code=1).err
        assert (len(checkout.lines("refunds.log")), perdure.status()["undo"]["state"]) == (1, "done")


def test_the_cli_cancels_a_paused_run_for_the_program_to_undo(checkout, perdure):
    checkout("start", "r1", code=3)

    assert "when it calls resume()" in perdure("cancel", "r1", "--undo").err

    assert "CancelledError" in checkout("resume", "r1", code=1).err
    assert (effects(checkout), len(checkout.lines("refunds.log"))) == ((1, 0), 1)


def test_the_cli_shows_the_run_and_records_the_decision(checkout, perdure):
    checkout("start", "r1", code=3)
    status = perdure.status()
    assert (status["driver"], status["dag"], status["state"]) == ("library", "checkout", "waiting")
    assert perdure.runs() == {"r1": "waiting"}
    (question,) = perdure.json("inbox")
    assert (question["tool"], question["reason"]) == ("ship_order", "a parcel cannot be called back")
    assert [name for name, _ in perdure.steps("checkout")] == [
        "checkout",
        "charge_card",
        "checkout",
        "ship_order",
    ]

    assert "do not fit" in perdure.refusal("approve", "r1-i1", "--args", '{"address": 12}', code=2)["message"]
    assert (
        "its program resumes it"
        in perdure("approve", "r1-i1", "--args", '{"address": "Quay"}', "--by", "ada").out
    )
    assert effects(checkout) == (1, 0)
    assert "call resume() there" in perdure.refusal("resume", "r1")["message"]
    assert "start another run" in perdure.refusal("clear", "r1")["message"]
    assert "ada" in checkout("reject", "r1", code=1).err

    assert checkout("resume", "r1").out == SHIPPED
    assert effects(checkout) == (1, 1)
    assert json.loads(checkout.lines("shipments.log")[0].split(" ", 1)[1]) == {"address": "Quay"}
    assert perdure.status().task("checkout")["output"] == SHIPPED.strip()


def test_a_program_shares_postgresql_with_a_daemon_that_leaves_its_runs_to_it(checkout, cluster):
    checkout.env["PERDURE_STORE"] = cluster.url
    daemon = cluster.start("a")
    checkout("start", "r1", code=3)

    assert not daemon.api("approveInterrupt", "r1-i1")["active"] and effects(checkout) == (1, 0)

    assert checkout("resume", "r1").out == SHIPPED and effects(checkout) == (1, 1)
    assert daemon.api("getRun", "r1")["state"] == "success" and not checkout.data.exists()


@pytest.mark.parametrize("fixture", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_run_that_an_earlier_build_stored_finishes(checkout, perdure, fixture):
    shutil.copytree(fixture / "store", perdure.data / "store")

    assert checkout("approve", "program").out == SHIPPED
    assert effects(checkout) == (0, 1)


def test_a_restored_run_waits_for_resume_and_a_purged_one_keeps_its_id(checkout, perdure):
    checkout("start", "r1", code=3)
    perdure("backup", "saved")
    shutil.rmtree(perdure.data)
    perdure("restore", "saved")

    assert "perdure resume r1" in checkout("approve", "r1", code=1).err
    assert perdure.json("resume", "r1", code=3)["held"] is False
    assert checkout("approve", "r1").out == SHIPPED
    perdure("purge", "r1")
    assert "RunPurgedError" in checkout("start", "r1", code=1).err
    assert effects(checkout) == (1, 1)


def test_a_killed_program_resumes_without_a_decision(checkout, perdure, model):
    held = model.hold_turn(2)
    running = checkout.start("start", "r1")
    held.wait()
    running.kill()
    held.release()
    assert perdure.serve({}).stop().code == 0
    assert perdure.status().task("checkout")["state"] == "running", "the daemon took the run over"

    checkout("resume", "r1", code=3)
    assert checkout("approve", "r1").out == "Sent.\n"
    assert model.turns == [1, 2, 2, 3]
    assert effects(checkout) == (1, 1)
    assert model.requests[-1].headers["Authorization"] == "Bearer key-0123456789"
    stored = b"".join(path.read_bytes() for path in (perdure.data / "store").iterdir())
    assert b"key-0123456789" not in stored and model.url.encode() not in stored


@pytest.mark.parametrize("settled_by", ["program", "cli"])
def test_a_kill_during_the_charge_needs_someone_who_knows(checkout, perdure, settled_by):
    os.mkfifo(perdure.folder / "charges.log")  # Opening it blocks.
    running = checkout.start("start", "r1")
    eventually((perdure.data / "api.sock").exists, "the program to serve its socket")
    eventually(lambda: "charge_card" in perdure("journal", "r1", "checkout", code=None).out, "the charge")
    running.kill()
    (perdure.folder / "charges.log").unlink()

    assert "r1-i1 waits: charge_card" in checkout("resume", "r1", code=3).out
    assert perdure.status().interrupt["kind"] == "outcome_unknown"
    if settled_by == "cli":
        perdure("resolve", "r1-i1", "--not-ran")
    assert "r1-i2 waits: ship_order" in checkout("resume" if settled_by == "cli" else "ran", "r1", code=3).out
    assert effects(checkout) == (1 if settled_by == "cli" else 0, 0)


def test_a_daemon_records_the_decision_and_runs_nothing(checkout, perdure):
    checkout("start", "r1", code=3)
    daemon = perdure.serve({})
    assert perdure.json("reject", "r1-i1", "--note", "no stock")["active"] is False
    daemon.stop()
    daemon = perdure.serve({})
    assert "resuming 0 runs" in daemon.wait_for("ready")["message"]
    daemon.stop()
    assert "no stock" in checkout("resume", "r1").out
    assert effects(checkout) == (1, 0)


def test_the_cli_works_while_the_program_holds_the_store(checkout, perdure, model):
    checkout("start", "r1", code=3)
    perdure.run({"id": "chores", "tasks": {"sweep": {"shell": "exit 1"}}}, run="d1", code=1)
    assert "belongs to the DAG chores" in checkout("resume", "d1", code=1).err
    assert "another driver" in perdure.refusal("run", perdure.write(A_DAG), "--run-id", "r1")["message"]
    held = model.hold_turn(1)
    running = checkout.start("start", "r2")
    held.wait()

    assert perdure.status("r2")["active"] is True
    assert perdure.json("approve", "r1-i1")["state"] == "queued"
    for command in (["run", perdure.write(A_DAG)], ["retry", "d1"], ["resume", "d1"]):
        assert "it runs no DAGs" in perdure.refusal(*command)["message"]
    perdure("cancel", "r2")
    held.release()
    assert "CancelledError" in running.finish(1).err
    assert effects(checkout) == (1, 0)
    assert perdure.lines("swept.log") == []


def test_retry_lets_the_program_resume_a_failed_run(checkout, perdure, model):
    model.at_turn(2, provider_error(401))
    for command in ("start", "resume"):
        assert "ModelAuthenticationError" in checkout(command, "r1", code=1).err
    assert perdure.json("retry", "r1", "--dry-run")["warnings"] == []
    assert "warnings" not in perdure.json("retry", "r1")
    assert model.turns == [1, 2]
    checkout("resume", "r1", code=3)
    assert model.turns == [1, 2, 2]
    assert effects(checkout) == (1, 0)
