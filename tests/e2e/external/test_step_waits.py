"""Waits through `perdure step` and the bare protocol."""

import pytest
from step_client import PAY, Life, script, start
from waiting import eventually

CHILD = {
    "params": {"n": None},
    "output": "{{ params.n }}",
    "tasks": {"pay": {"shell": "test $N != bad", "env": {"N": "{{ params.n }}"}}},
}


def test_a_script_sleeps_waits_asks_and_runs_a_dag(perdure):
    text = """
perdure step mail -- sh -c 'echo mail >> calls'
perdure step nap --sleep 10ms
perdure step paid --wait-for payment --key 17 --timeout 3d
perdure step plan --ask 'Which plan?' --schema '{"enum": ["basic", "pro"]}'
perdure step vendor --dag child --param n=ok --json"""
    perdure.write(CHILD, "child.json")

    perdure.run(script(text, retries=0), code=3)
    asked = perdure.json("signal", "payment", "17", "--payload", '{"amount": 85}', code=3).interrupt
    status = perdure.json("answer", asked["id"], "--value", "pro")

    assert status.task("work")["output"].splitlines() == ['{"amount":85}', "pro", '"ok"']
    assert perdure.lines("calls") == ["mail"]


def test_a_wait_without_a_result_has_its_own_exit_code(perdure):
    text = """
code() { perdure step "$@" || { c=$?; test $c != 3 || exit 3; echo $c; }; }
code late --wait-for never --timeout 10ms
code vendor --dag child --param n=bad
code why --ask Why?"""
    perdure.serve({"child": CHILD, "own": script(text, retries=0)})
    perdure.trigger("own")
    [asked] = eventually(lambda: perdure.json("inbox"), "the question")

    perdure("reject", asked["id"])

    assert perdure.ended().task("work")["output"].split() == ["124", "5", "4"]


def test_a_script_that_ignores_the_pause_does_nothing_more(perdure):
    text = """
perdure step ok --wait-for approved || true
perdure step vendor --dag child --param n=1 || true
perdure step pay -- touch paid || true"""
    perdure.write(CHILD, "child.json")

    task = perdure.run(script(text), code=3).task("work")

    assert (task["state"], "children" in task, (perdure.folder / "paid").exists()) == (
        "waiting",
        False,
        False,
    )


def test_waits_in_the_background_are_open_together(perdure):
    text = "perdure step a --wait-for a --parallel & perdure step b --wait-for b --parallel & wait"

    status = perdure.run(script(text), code=3)

    assert sorted(wait["signal"] for wait in status.task("work")["waits"]) == ["a", "b"]


def test_a_wait_inside_a_step_needs_that_to_be_a_read(perdure):
    read = "perdure step reply --effect read -- perdure step inner --wait-for reply"
    for payload in "ab":
        perdure("signal", "reply", "--payload", payload)

    assert perdure.run(script(f"{read}\n{read}")).task("work")["output"].split() == ["a", "b"]
    status = perdure.run(
        script("perdure step pay -- perdure step nap --sleep 1s --parallel", retries=0), run="r2", code=1
    )

    assert "outcome of pay" in status.error("work")["message"] and status["interrupts"] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--sleep 1s --ask Why?", "one of --sleep"),
        ("--sleep 1s -- true", "one of --sleep"),
        ("--sleep 1s --timeout 1s", "--timeout does not go with --sleep"),
        ("--timeout 1s -- true", "--timeout does not go with a command"),
        ("--dag child --approval", "--approval does not go with --dag"),
        ("--sleep soon", "neither a duration"),
        ("--ask Why?", "only the process"),
    ],
)
def test_a_wait_that_is_wrong_or_outside_a_task_is_bad_usage(perdure, words, said):
    assert said in perdure("step", "x", *words.split(), code=2).err


def test_the_protocol_tells_a_wait_to_wait_and_then_replays_it(perdure):
    life = start(perdure)
    wait = {"signal": "payment", "key": "17"}
    for wrong in (
        {},
        {"sleep": "1s", "dag": "a"},
        {"sleep": "soon"},
        {"sleep": "1s", "timeout": "1s"},
        {"signal": "a b"},
        {"signal": "a", "key": ""},
        {"signal": "a", "timeout": "0s"},
        {"question": " "},
        {"question": "?", "schema": {"type": "colour"}},
        {"question": "?", "params": {}},
        {"dag": "../a"},
        wait | {"name": ""},
    ):
        assert life.request("waitInStep", wrong).status == 400, wrong
    go = life.begin(PAY)
    assert "outcome of pay" in life.request("waitInStep", wait).error["message"]
    life.finish(go, result="paid")

    assert life("waitInStep", wait) == {"verdict": "wait", "error": None}
    perdure("signal", "payment", "17", "--payload", "[1]")  # Before the process has ended.
    life.exit(0)

    life = Life(perdure, 2)
    assert life.begin(PAY)["result"] == "paid"
    replay = life("waitInStep", wait)
    assert (replay["verdict"], replay["outcome"], replay["result"]) == ("replay", "succeeded", "[1]")
    life.exit(0)
    assert perdure.ended()["state"] == "success"
