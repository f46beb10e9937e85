"""Plain tasks, the graph, and params."""

import json
import os
import threading

import pytest
from dags import noting
from replies import Reply
from waiting import PATIENCE

ECHO_PARAMS = {
    "params": {"queue": "billing", "limit": 10, "ids": [], "order": None},
    "tasks": {"echo": {"value": "{{ params }}"}},
}


def test_outputs_flow_through_every_kind_of_task(perdure, server):
    price = server.tool("price")
    price.always(Reply({"total": 85}))
    tasks = {
        "ids": {"command": ["echo", "[17, 18]"], "output": "json"},
        "price": {
            "depends_on": "ids",
            "http": {"url": price.url, "body": {"ids": "{{ tasks.ids.output }}"}},
            "output": "json",
        },
        "join": {"depends_on": "price", "value": {"each": "{{ tasks.price.output.total / 2 }}"}},
        "report": {
            "depends_on": "join",
            "shell": 'echo "$DAY $(cat)"',
            "env": {"DAY": "{{ run.date }}"},
            "stdin": "{{ tasks.join.output }}",
        },
    }

    status = perdure.run({"tasks": tasks}, "--date", "2026-03-01")

    assert price.arguments == [{"ids": [17, 18]}]
    assert status.task("report")["output"] == '2026-03-01 {"each":42.5}'


def test_independent_tasks_run_at_the_same_time(perdure, server):
    everyone = threading.Barrier(8, timeout=PATIENCE)
    server.tool("meet").always(lambda _: Reply(str(everyone.wait())))
    tasks = {f"t{number}": {"http": server.tool("meet").url} for number in range(8)}
    # Opening a FIFO waits for its other end.
    os.mkfifo(perdure.folder / "fifo")
    tasks |= {"speak": {"shell": "echo 8 > fifo"}, "listen": {"command": ["cat", "fifo"]}}

    status = perdure.run({"tasks": tasks})

    assert sorted(task["output"] for task in status["tasks"]) == ["", *"012345678"]


def test_every_trigger_rule_after_a_success_a_failure_and_a_skip(perdure):
    expected = {
        "all_success": "upstream_failed",
        "all_done": "success",
        "all_failed": "skipped",
        "all_skipped": "skipped",
        "all_done_min_one_success": "skipped",
        "none_failed": "upstream_failed",
        "none_failed_min_one_success": "upstream_failed",
        "none_skipped": "skipped",
        "one_success": "success",
        "one_failed": "success",
        "one_done": "success",
        "always": "success",
    }
    above = {"good": {"value": 1}, "bad": {"shell": "false"}, "idle": {"value": 1, "when": False}}
    below = {rule: noting(rule, depends_on=list(above), trigger_rule=rule) for rule in expected}

    status = perdure.run({"tasks": above | below}, code=1)

    assert status.states == {"good": "success", "bad": "failed", "idle": "skipped"} | expected
    assert sorted(perdure.lines("ran")) == sorted(rule for rule in expected if expected[rule] == "success")


def test_an_allowed_failure_stops_nothing(perdure):
    tasks = {"try": {"shell": "false", "allow_failure": True}, "then": noting("then", depends_on="try")}

    assert perdure.run({"tasks": tasks}).states == {"try": "failed", "then": "success"}


def test_a_missing_name_fails_the_task_and_is_never_false(perdure):
    tasks = {
        "a": {"value": {"n": 1}},
        "b": noting("b", depends_on="a", when="tasks.a.output.m > 0", retries=3),
    }

    assert perdure.run({"tasks": tasks}, code=1).error("b")["type"] == "ExpressionError"
    assert perdure.lines("ran") == []


def test_programs_run_in_the_files_folder(perdure):
    perdure.write("#!/bin/sh\npwd -P\n", "dags/where.sh")
    (perdure.folder / "dags/where.sh").chmod(0o755)
    file = perdure.write({"tasks": {"where": {"command": ["./where.sh"]}}}, "dags/where.json")

    status = perdure.json("run", file)

    assert (status["dag"], status.task("where")["output"]) == (
        "where",
        str(perdure.folder.resolve() / "dags"),
    )


def test_a_missing_program_is_named(perdure):
    error = perdure.run({"tasks": {"a": {"command": ["./absent.sh"]}}}, code=1).error("a")

    assert "./absent.sh" in error["message"]


def test_logs_hold_both_streams_of_every_attempt(perdure):
    script = 'echo "out $(wc -l < ran)"; echo "err $(wc -l < ran)" >&2; false'
    perdure.run({"tasks": {"a": noting("a", script, retries=1, retry_delay=0)}}, code=1)

    assert {"out 1", "err 1", "out 2", "err 2"} <= set(perdure("logs", "r1", "a").out.splitlines())


def test_a_param_full_of_syntax_is_one_literal_argument(perdure):
    text = """it's "quoted"; touch made `touch made` $(touch made) {{ secrets.X }} *"""
    tasks = {
        "say": {"command": ["printf", "[%s]", "{{ params.text }}"]},
        "again": {"depends_on": "say", "shell": 'printf %s "$T"', "env": {"T": "{{ tasks.say.output }}"}},
    }

    status = perdure.run(
        {"params": {"text": ""}, "tasks": tasks}, "--param", f"text={text}", env={"X": "leaked"}
    )

    assert [task["output"] for task in status["tasks"]] == [f"[{text}]"] * 2
    assert not (perdure.folder / "made").exists()


def test_params_take_the_type_of_their_default_and_the_flag_wins_over_the_file(perdure):
    perdure.write("queue: sales\nlimit: 1\n", "params.yaml")
    flags = [
        "--params-file",
        "params.yaml",
        "--param",
        "limit=5",
        "--param",
        "ids=[1, 2]",
        "--param",
        "order=007",
    ]

    status = perdure.run(ECHO_PARAMS, *flags)

    assert status.task("echo")["output"] == {"queue": "sales", "limit": 5, "ids": [1, 2], "order": "007"}


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([], "order"),
        (["--param", "order=1", "--param", "qeue=x"], "queue"),
        (["--param", "order=1", "--param", "limit=ten"], "limit"),
        (["--param", "order"], "NAME=VALUE"),
        (["--params-file", "absent.yaml"], "absent.yaml"),
        (["--param", "order=1", "--date", "2026-02-30"], "2026-02-30"),
        (["--param", "order=1", "--run-id", "a/b"], "a/b"),
    ],
)
def test_a_bad_request_starts_no_run(perdure, flags, named):
    refusal = perdure.refusal("run", perdure.write(ECHO_PARAMS), *flags, code=2)

    assert refusal["type"] == "UsageError" and named in refusal["message"]
    assert perdure.json("runs") == []


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("false", 1)])
def test_a_known_run_id_returns_the_stored_result(perdure, script, code):
    dag = {"tasks": {"a": noting("a", script)}}

    assert perdure.run(dag, code=code) == perdure.run(dag, code=code)
    assert perdure.lines("ran") == ["a"]


def test_a_known_run_id_is_refused_with_another_dag_or_other_params(perdure):
    dag = {"id": "first", "params": {"queue": "billing"}, "tasks": {"a": noting("a")}}
    perdure.run(dag)
    perdure.run(dag, "--param", "queue=billing")

    params = perdure.run(dag, "--param", "queue=sales", code=1)["error"]
    other = perdure.run(dag | {"id": "second"}, code=1)["error"]

    assert params["type"] == other["type"] == "ConflictError"
    expected, received = (json.dumps({"queue": queue}, separators=",:") for queue in ("billing", "sales"))
    assert f"expected {expected}, received {received}" in params["message"]
    assert "expected first, received second" in other["message"]
    assert perdure.lines("ran") == ["a"]
