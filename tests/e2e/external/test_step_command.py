"""`perdure step` in a task's script."""

import pytest
from step_client import AGAIN, script


def test_a_retry_prints_what_was_recorded(perdure):
    text = """
order=$(perdure step look --effect read -- sh -c 'echo look >> calls; echo "$$ --json"')
echo "$order" >> seen
echo "Dear Ana" | perdure step mail --stdin -- sh -c 'cat >> calls; echo "key $PERDURE_IDEMPOTENCY_KEY"' >> seen"""

    perdure.run(script(text + AGAIN))

    seen = perdure.lines("seen")
    assert seen[:2] == seen[2:] and len(seen[1]) == len("key ") + 32
    assert perdure.lines("calls") == ["look", "Dear Ana"]
    assert perdure.journal("work")["steps"][2]["arguments"]["stdin"] == "Dear Ana\n"


@pytest.mark.parametrize(("flags", "runs"), [("", 1), ("--on-error fail", 2), ("--effect idempotent", 2)])
def test_a_command_that_failed_runs_again_only_if_that_is_safe(perdure, flags, runs):
    text = f"perdure step pay {flags} -- sh -c 'echo pay >> calls; echo declined; exit 7' >> seen || echo $? >> seen"

    perdure.run(script(text + AGAIN))

    assert (len(perdure.lines("calls")), perdure.lines("seen")) == (runs, ["declined", "7"] * 2)


@pytest.mark.parametrize(
    ("decision", "calls", "code"), [("approve", ["mail", "pay"], 0), ("reject", ["mail"], 1)]
)
def test_the_script_waits_for_an_approval(perdure, decision, calls, code):
    text = "perdure step mail -- sh -c 'echo mail >> calls'\nperdure step pay --approval -- sh -c 'echo pay >> calls'"
    status = perdure.run(script(text, on_interrupt="wait", retries=0), code=3)
    assert status.interrupt["arguments"] == {"command": ["sh", "-c", "echo pay >> calls"]}
    assert (
        "takes no edited arguments" in perdure.refusal("approve", "r1-i1", "--args", "{}", code=2)["message"]
    )

    perdure(decision, "r1-i1", code=code)

    assert perdure.lines("calls") == calls


def test_a_script_that_ignores_a_deferral_fails_and_does_nothing_more(perdure):
    text = "perdure step pay --approval -- touch paid || echo $? > code\nperdure step mail -- touch mailed || true"

    status = perdure.run(script(text), code=1)

    assert (status.error("work")["type"], status.task("work")["attempts"]) == (
        "UnsupportedToolDeferralError",
        1,
    )
    assert perdure.lines("code") == ["3"]
    assert not {"paid", "mailed"} & {path.name for path in perdure.folder.iterdir()}


@pytest.mark.parametrize(("signal", "flags"), [("TERM", ""), ("KILL", ""), ("KILL", "--key 17")])
def test_a_step_that_is_stopped_is_not_run_again_by_a_loop(perdure, signal, flags):
    command = f"echo pay >> calls; kill -{signal} $PPID; exec sleep 60"
    text = f"for try in 1 2; do perdure step pay {flags} -- sh -c '{command}' || true; done"

    status = perdure.run(script(text), code=1)

    assert (status.error("work")["type"], perdure.lines("calls")) == ("ToolOutcomeUnknownError", ["pay"])


@pytest.mark.parametrize(
    ("step", "read"),
    [
        ("perdure step pay $flags -- $pay < order", ["17", "17"]),
        ("cat order | perdure step pay $flags --stdin -- $pay", ["17", "17"]),
        ("cat order | perdure step pay $flags -- $pay", ["17"]),
    ],
)
def test_a_command_is_resent_only_with_its_input(perdure, step, read):
    perdure.write("17\n", "order")
    perdure.write("cat >> calls; test -e killed || { touch killed; kill -KILL $$; }", "pay.sh")

    perdure.run(script(f"pay='sh pay.sh' flags='--effect idempotent'\n{step} || true", retries=0))

    assert perdure.lines("calls") == read


def test_a_command_is_not_resent_after_a_signal_to_stop(perdure):
    text = "perdure step pay --effect idempotent -- sh -c 'echo pay >> calls; kill $PPID; exec sleep 60'"

    status = perdure.run(script(text, retries=0), code=1)

    assert "code 143" in status.error("work")["message"]
    assert [step["outcome"] for step in perdure.journal("work")["steps"][1:]] == ["unknown", "not_sent"]


def test_a_key_spans_runs(perdure):
    dag = script("perdure step pay --key 17 -- sh -c 'echo pay >> calls; echo $PERDURE_RUN_ID'")

    outputs = [perdure.run(dag, run=run).task("work")["output"] for run in ("r1", "r2")]

    assert (outputs, perdure.lines("calls")) == (["r1", "r1"], ["pay"])


def test_a_missing_command_has_not_run(perdure):
    status = perdure.run(script("perdure step pay -- ./missing", retries=0), code=1)

    assert 'code 127: error: cannot run "./missing"' in status.error("work")["message"]
    assert perdure.journal("work")["steps"][1]["outcome"] == "not_sent"


def test_outside_a_task_it_runs_what_needs_no_approval(perdure):
    result = perdure("step", "greet", "--", "sh", "-c", "echo hello; exit 3", code=3)

    assert result.out == "hello\n" and "not recorded" in result.err
    assert "nobody can be asked" in perdure("step", "pay", "--approval", "--", "touch", "paid", code=2).err
    assert "goes after --" in perdure("step", "pay", "touch", "paid", code=2).err
    assert not (perdure.folder / "paid").exists() and not perdure.data.exists()


def test_a_key_that_cannot_hold_is_refused(perdure):
    step = ("step", "pay", "--key", "17", "--", "sh", "-c", "echo pay >> calls")

    assert "give the tool a `key`" in perdure(*step, env={"PERDURE_RUN_ID": "r1"}, code=2).err
    assert perdure.lines("calls") == []


LOOKALIKES = {
    "variable": "C=$c perdure step pay -- sh -c 'echo $C >> calls'",
    "folder": "(mkdir -p $c; cd $c; perdure step pay -- sh -c 'basename $PWD >> ../calls')",
    "input": "echo $c | perdure step pay -- sh -c 'cat >> calls'",
}


@pytest.mark.parametrize("step", LOOKALIKES.values(), ids=LOOKALIKES)
def test_steps_that_differ_only_in_what_is_not_recorded_are_not_swapped(perdure, step):
    text = f"""
if [ $PERDURE_ATTEMPT = 1 ]; then c=ana; {step}; exit 1; fi
for c in bob ana; do {step}; done"""

    status = perdure.run(script(text), code=1)

    assert "only in what is not recorded" in status.interrupt["reason"]
    assert perdure.lines("calls") == ["ana"]


def test_equal_steps_and_those_with_keys_run_and_replay_in_turn(perdure):
    text = """
for c in ana bob; do
  perdure step ping -- sh -c 'echo ping >> calls'
  C=$c perdure step pay --key $c -- sh -c 'echo $C >> calls'
done"""

    perdure.run(script(text + AGAIN))

    assert perdure.lines("calls") == ["ping", "ana", "ping", "bob"]
