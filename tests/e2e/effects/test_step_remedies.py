"""Checks and undos of the steps that a task's own process takes: by `perdure step`, and by the protocol."""

import json
import subprocess
import sys

import pytest
from hosted import python_env
from postgres import on_both_stores
from replies import HANG_UP
from step_client import PAY, start
from waits import kill_and_serve, save, short_lease

FIND = """'id=$($TILL find); if [ -n "$id" ]; then echo ran; echo "$id"; else echo not_ran; fi'"""
CHECK = f"--lands-within 200ms --check {FIND}"
UNDO = """--undo '$TILL "undo_$3/$PERDURE_RESULT"'"""


def step(name, *options):
    return f"perdure step {name} {' '.join(options)} -- $TILL {name}"


def script_dag(shop, *lines, **keys):
    shop.check()
    for name in ("charge", "refund"):
        shop.call(name)
    env = python_env(shop.server) | {"TILL": f"{sys.executable} -m till"}
    return {"id": "own", "tasks": {"work": {"shell": "\n".join(lines), "env": env, **keys}}}


@on_both_stores
@pytest.mark.parametrize("has_landed", [True, False])
def test_a_kill_during_a_step_asks_nobody_and_it_can_then_be_undone(perdure, shop, has_landed):
    save(perdure, False, own=script_dag(shop, f'echo "got $({step("refund", CHECK, UNDO)})"'))
    call = shop.hang("refund", commits=has_landed)
    daemon = perdure.serve({}, *short_lease(perdure))
    perdure.trigger("own")
    call.wait()
    kill_and_serve(perdure, daemon)

    assert (perdure.ended().task("work")["output"], shop.log) == ("got 1", ["refund 1"])
    assert (len(set(shop.tool("refund").keys)), perdure.journal("work")["interrupts"]) == (1, [])

    perdure("undo", "r1", "--yes", "--wait")
    assert shop.log == ["refund 1", "undo refund 1"]


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("exit 1", "exited with code 1"),
        ("./no-such-check", "exited with code 127"),
        ("exit 199", "exited with code 199"),
        ("true", 'this printed ""'),
        ("echo no such page", "no such page"),
        ("echo not_ran; exit 1", "exited with code 1"),
        ("echo not_ran; echo or is it", "or is it"),
        ("false; echo not_ran", "exited with code 1"),
        ("echo $UNSET not_ran", "UNSET"),
    ],
)
def test_no_ordinary_end_of_a_check_is_a_verdict(perdure, check, said):
    checked = perdure_remedy(perdure, "check", check, code=1)

    assert checked.stdout == "" and said in checked.stderr


def perdure_remedy(perdure, kind, script, code=0, **facts):
    done = subprocess.run(
        [perdure.binary, "remedy", kind, "--", script],
        input=json.dumps({"call": {"idempotency_key": "k1"}} | facts),
        env=perdure.env,
        cwd=perdure.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stderr
    return done


def test_a_script_gets_the_exact_result_or_none_and_199_speaks_for_one_command(perdure):
    shown = 'echo "$PERDURE_RESULT $PERDURE_UNDONE_KEY"'
    assert perdure_remedy(perdure, "undo", shown, result_text="1e5\n").stdout == "1e5 k1\n"
    assert perdure_remedy(perdure, "undo", shown, code=2, result_text="x" * 70_000).stdout == ""
    nothing = "sh " + perdure.write("exit 199", "nothing.sh")
    perdure_remedy(perdure, "undo", nothing, code=199)
    perdure_remedy(perdure, "undo", f"touch paid; {nothing}", code=1)
    perdure_remedy(perdure, "undo", "kill -HUP $$", code=143)


@on_both_stores
def test_undone_steps_are_made_again_by_a_retry_and_kept_ones_replay(perdure, shop):
    shop.call("mail")
    lines = step("charge", UNDO), step("mail", "--undo keep"), step("refund", UNDO), "test -e mended"

    failed = perdure.run(script_dag(shop, *lines) | {"on_failure": "undo"}, code=1)

    assert shop.log == ["charge 1", "mail 1", "refund 1", "undo refund 1", "undo charge 1"]
    assert [effect["state"] for effect in failed["undo"]["effects"]] == ["undone", "kept", "undone"]
    perdure.write("", "mended")
    perdure("retry", "r1")
    assert shop.standing == ["mail 1", "charge 2", "refund 2"]
    assert len({*shop.tool("charge").keys, *shop.tool("undo_charge").keys}) == 3


def test_an_undo_has_its_own_approval_and_check_and_runs_where_the_step_did(perdure, shop):
    undo = """--undo 'touch here; $TILL "undo_$3/$PERDURE_RESULT"'"""
    options = f"--undo-approval --lands-within 50ms --undo-check {FIND}"
    perdure.run(script_dag(shop, "mkdir sub; cd sub", step("refund", undo, options)))
    shop.tool("undo_refund").next(HANG_UP, shop.commit_then(HANG_UP))

    waiting = perdure.json("undo", "r1", "--yes", code=3)
    assert shop.log == ["refund 1"]
    undone = perdure.json("approve", waiting.interrupt["id"], code=1)

    assert (undone["undo"]["state"], shop.log) == ("done", ["refund 1", "undo refund 1"])
    assert shop.tool("undo_refund").count == 2 and (perdure.folder / "sub/here").exists()


def test_a_step_that_was_reused_after_a_clear_can_be_undone(perdure, shop):
    dag = script_dag(shop, step("refund", UNDO))
    perdure.run(dag)
    perdure.clear(dag, "--yes")
    assert perdure.steps("work")[-1] == ("refund", "reused")

    perdure("undo", "r1", "--yes")

    assert shop.log == ["refund 1", "undo refund 1"]


def nested(perdure, shop, *options):
    perdure.write(step("refund", UNDO), "inner.sh")
    return script_dag(shop, f"perdure step outer {' '.join(options)} -- sh -e inner.sh")


def test_a_read_does_not_replay_the_result_of_a_step_within_it_that_was_undone(perdure, shop):
    perdure.run(nested(perdure, shop, "--effect read"))
    perdure("undo", "r1", "--yes")

    assert perdure.json("retry", "r1").task("work")["output"] == "2"
    assert shop.log == ["refund 1", "undo refund 1", "refund 2"]


@pytest.mark.parametrize("outer", ["step", "task"])
@pytest.mark.parametrize("fate", ["kept", "undone"])
def test_an_effect_around_an_undone_step_is_made_again_but_if_kept_only_by_approval(
    perdure, shop, outer, fate
):
    if outer == "step":
        dag = nested(perdure, shop, "--undo keep" if fate == "kept" else "--undo true")
    else:
        undo = "keep" if fate == "kept" else {"shell": "true"}
        dag = script_dag(shop, step("refund", UNDO), effect="once", undo=undo)
    dag["tasks"]["work"]["on_interrupt"] = "wait"
    perdure.run(dag)

    undone = perdure.json("undo", "r1", "--yes")
    assert (undone["state"], shop.standing) == ("cancelled", [])

    retried = perdure.json("retry", "r1", code=3 if fate == "kept" else 0)
    if fate == "kept":
        assert shop.standing == []
        retried = perdure.json("approve", retried.interrupt["id"])
    assert (retried.task("work")["output"], shop.standing) == ("2", ["refund 2"])


def test_a_secret_is_not_stored_in_an_undo_and_no_undo_gets_its_marker(perdure, shop):
    secret = {"PAY_KEY": "the-payment-key-0123456789"}
    dag = script_dag(shop, step("refund", '--undo "./cancel $KEY"'))
    dag["tasks"]["work"]["env"]["KEY"] = "{{ secrets.PAY_KEY }}"

    failed = perdure.run(dag, code=1, env=secret)

    assert (failed.error("work")["type"], shop.log) == ("MaskedSecretError", [])
    assert secret["PAY_KEY"] not in perdure("export", "r1").out

    dag["tasks"]["work"]["shell"] = step("refund", UNDO) + ' "$KEY"'
    perdure.run(dag, run="r2", env=secret)
    asked = perdure.json("undo", "r2", "--yes", code=3, env=secret).interrupt
    assert "PAY_KEY" in asked["question"] and shop.log == ["refund 1"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--effect", "read", "--undo", "keep", "--", "true"], "does not act"),
        (["--undo", "", "--", "true"], "needs a shell script"),
        (["--undo", "keep", "--undo-approval", "--", "true"], "go with --undo SCRIPT"),
        (["--lands-within", "1s", "--", "true"], "goes with --check"),
        (["--sleep", "1ms", "--check", "true"], "does not go with --sleep"),
    ],
)
def test_options_that_would_do_nothing_are_refused(perdure, words, said):
    assert said in perdure("step", "pay", *words, code=2).err


def test_the_protocol_refuses_what_it_could_not_run(perdure):
    life = start(perdure)
    undo = {"undo": ["true"]}

    for operation, body, said in [
        ("beginStep", PAY | undo | {"effect": "read"}, "a read does not act"),
        ("beginStep", PAY | {"undo": "keep", "effect": "read"}, "a read does not act"),
        ("beginStep", PAY | undo | {"kind": "agent"}, '"undo"'),
        ("waitInStep", {"sleep": "1s"} | undo, '"undo"'),
        ("beginStep", PAY | {"check": "./find.sh"}, "a list of words"),
        ("beginStep", PAY | {"check": []}, "a list of words"),
        ("beginStep", PAY | {"undo": ["a\0"]}, "without NUL"),
        ("beginStep", PAY | {"undo": ["x" * 65_536]}, "more than 65536 bytes"),
        ("beginStep", PAY | {"undo_check": ["true"]}, 'go with an "undo"'),
        ("beginStep", PAY | undo | {"folder": "sub"}, "absolute path"),
        ("beginStep", PAY | {"check": ["true"], "lands_within": "0s"}, "above zero"),
    ]:
        refused = life.request(operation, body)
        assert refused.status == 400 and said in refused.json["error"]["message"], body
    assert len(perdure.journal("work")["steps"]) == 1
    life.exit(0)


def test_a_resend_has_its_own_check_and_undo_and_they_get_the_call_as_json(perdure):
    life = start(perdure)
    intent = PAY | {"effect": "idempotent", "undo": ["sh", "-c", "cat > undone.json"]}
    resend = life.finish(life.begin(intent), "unknown")
    life.finish(resend, result="1.50")
    life.exit(0)
    perdure.ended()

    perdure("undo", "r1", "--yes", "--wait")

    given = json.loads(perdure.lines("dags/undone.json")[0])
    assert (given["args"], given["result"], given["result_text"]) == (PAY["arguments"], 1.5, "1.50")
    assert given["call"]["idempotency_key"] == resend["idempotency_key"]
