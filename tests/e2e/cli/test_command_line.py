"""What scripts rely on: exit codes, one JSON value, and refusals in place of guesses."""

import re
import shlex

import pytest
from dags import refund_dag
from processes import Process

COMMANDS = [
    "run",
    "validate",
    "runs",
    "status",
    "logs",
    "journal",
    "retry",
    "clear",
    "resume",
    "inbox",
    "resolve",
]
ONE_TASK = {"tasks": {"greet": {"value": "hello"}}}


def test_the_overview_lists_every_command_and_the_exit_codes(perdure):
    overview = perdure("--help").out

    assert set(COMMANDS) <= set(re.findall(r"^  (\w+)  ", overview, re.MULTILINE))
    assert "Exit codes" in overview
    assert re.fullmatch(r"perdure \d+\.\d+\.\d+\n", perdure("--version").out)
    assert "Usage" in perdure(code=2).err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_of_a_command_has_examples_that_it_accepts(perdure, command):
    text = perdure(command, "--help").out
    examples = re.findall(rf"^ +perdure ({command}\b[^|\n]*)", text.partition("Example")[2], re.MULTILINE)
    perdure.write("params: {queue: x}\ntasks: {a: {value: 1}}", "refunds.yaml")
    perdure.write(ONE_TASK, "dags/one.json")

    assert examples and "--json" in text and "--data" in text
    assert perdure("help", command).out == text
    for example in examples:
        assert perdure(*shlex.split(example), code=None).code in (0, 1), example


def test_status_has_the_documented_shape(perdure, server):
    result = perdure("run", perdure.write(refund_dag(server)), "--run-id", "r1", "--json")

    status = result.json
    assert {"run_id": "r1", "dag": "refunds", "state": "success", "interrupts": []}.items() <= status.items()
    task = {"id": "settle", "state": "success", "attempts": 1, "output": "Refunded.", "error": None}
    assert task.items() <= status["tasks"][0].items()
    assert "settle" in result.err
    assert perdure.status() == perdure.json("resume", "r1") == status


def test_showing_a_failed_run_is_no_failure(perdure):
    perdure.run({"tasks": {"a": {"shell": "echo noise; echo more >&2; false"}}}, code=1)

    assert perdure.status()["state"] == "failed"
    assert perdure.json("logs", "r1", "a")["state"] == perdure.journal("a")["state"] == "failed"
    assert "CommandFailedError" in perdure("status", "r1").out


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("stats r1", '"status"'),
        ("run dag.json --parm a=1", "--param"),
        ("run dag.json --run-id", "--run-id"),
        ("run dag.json --grace soon", "soon"),
        ("run", "FILE"),
        ("status r1 extra", "extra"),
        ("status r1 --dry-run", "--dry-run"),
        ("retry r1 --upstream", "--upstream"),
        ("clear r1 --from-step 1", "needs a task"),
        ("runs --state done", "done"),
        ("runs --since whenever", "whenever"),
        ("runs --limit many", "many"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_word(perdure, words, hint):
    perdure.run(ONE_TASK)
    command, *rest = words.split()

    result = perdure(command, *rest, code=2)
    error = perdure(command, "--json", *rest, code=2).json["error"]

    assert result.out == "" and hint in result.err
    assert error["type"] == "UsageError" and hint in error["message"]
    assert len(perdure.json("runs")) == 1


@pytest.mark.parametrize("words", ["export r1", "verify", "purge", "backup copy"])
def test_upkeep_of_a_data_folder_that_does_not_exist_is_refused(perdure, words):
    assert perdure.refusal(*words.split())["type"] == "NotFoundError"
    assert list(perdure.folder.iterdir()) == []


@pytest.mark.parametrize(
    "words",
    ["status r9", "resume r9", "retry r9", "clear r9", "logs r9 greet", "journal r1 gret", "clear r1 gret"],
)
def test_an_unknown_run_or_task_exits_with_1(perdure, words):
    perdure.run(ONE_TASK)

    refusal = perdure.refusal(*words.split())

    assert refusal["type"] == "NotFoundError"
    assert ("r9" if "r9" in words else '"greet"') in refusal["message"]


def test_runs_lists_the_newest_first_and_filters(perdure):
    perdure.run(ONE_TASK | {"id": "a"}, run="first")
    perdure.run({"id": "a", "tasks": {"t": {"shell": "false"}}}, run="second", code=1)
    perdure.run(ONE_TASK | {"id": "b"}, run="third")

    def listed(*flags):
        return [run["run_id"] for run in perdure.json("runs", *flags)]

    assert listed() == listed("--since", "1h") == ["third", "second", "first"]
    assert listed("--dag", "a") == ["second", "first"]
    assert listed("--dag", "a", "--state", "success") == ["first"]
    assert listed("--since", "2200-01-01") == []
    page = perdure("runs", "--limit", "2", "--json")
    assert len(page.json) == 2
    assert listed("--cursor", page.err.split()[-1]) == ["first"]


def test_reading_creates_no_data_folder(perdure):
    assert perdure.json("runs") == perdure.json("inbox") == []
    assert "--data" in perdure.refusal("status", "r1")["message"]
    perdure("validate", perdure.write(ONE_TASK))

    assert not perdure.data.exists()


def test_the_flag_names_the_data_folder_before_the_variable_does(perdure):
    deep = "long-name-" * 15 + "/data"  # More than the address of a Unix socket holds.
    perdure.run(ONE_TASK, run="by-variable", env={"PERDURE_DATA": "variable"})
    perdure.run(ONE_TASK, "--data", deep, run="by-flag", env={"PERDURE_DATA": "variable"})

    assert [run["run_id"] for run in perdure.json("runs", "--data", "variable")] == ["by-variable"]
    assert [run["run_id"] for run in perdure.json("--data", deep, "runs")] == ["by-flag"]
    assert not perdure.data.exists()


def test_the_data_folder_is_its_owners_alone(perdure, server):
    hold = server.model().hold_turn(1)
    perdure.start_run(refund_dag(server))
    hold.wait()

    for path in (perdure.data, perdure.data / "store", perdure.data / "api.sock"):
        assert path.stat().st_mode & 0o077 == 0, path


def test_a_data_folder_that_cannot_be_used_is_refused_and_left_alone(perdure):
    perdure.write("mine", "file")
    perdure.write("mine", "other/store/notes.txt")
    perdure.run(ONE_TASK)
    perdure.write("perdure store format 999\n", ".perdure/store/FORMAT")

    for folder, cause in (("file", "file"), ("other", "not a Perdure store"), (".perdure", "format 999")):
        refusal = perdure.refusal("run", "dag.json", "--data", folder)
        assert refusal["type"] == "StoreError" and cause in refusal["message"]
    assert perdure.lines("file") == perdure.lines("other/store/notes.txt") == ["mine"]


def test_a_result_that_cannot_be_written_is_a_failure(perdure):
    perdure.run({"tasks": {"a": {"value": 1}}})
    status = Process(["sh", "-c", "perdure status r1 --json >/dev/full"], perdure.folder, perdure.env)
    assert "could not be written" in status.finish(1).err


def test_the_inbox_points_to_runs_that_were_cut_off(perdure):
    run = perdure.start_run({"tasks": {"pay": {"command": ["sleep", "60"], "effect": "once"}}})
    perdure.wait_until("pay", "running")
    run.kill()
    assert "perdure resume r1" in perdure("inbox").err
