"""A process's own agent loop gets the order of an answer's effects, and the rule against repeats, from the engine."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from step_client import PAY, Life, start

MAIL = {"name": "mail", "arguments": {}}
LOOK = {"name": "look", "arguments": {}, "effect": "read"}


def calls_of(life, *calls, parent=None):
    answer = life.answer(*calls, parent=parent)["step"]
    return [call | {"parent": answer, "call": n} for n, call in enumerate(calls, 1)]


@pytest.mark.parametrize("succeeds", [True, False])
def test_a_begin_is_answered_when_its_turn_comes(perdure, succeeds):
    life = start(perdure)
    pay, mail = calls_of(life, PAY, MAIL)
    paying = life.begin(pay)
    with ThreadPoolExecutor() as threads:
        mailing = threads.submit(life.begin, mail)
        life.finish(life.begin(LOOK))
        assert not mailing.done()
        life.finish(paying, **({} if succeeds else {"outcome": "errored", "saw": [{"http_status": 402}]}))

    if succeeds:
        life.finish(mailing.result())
    else:
        assert json.loads(mailing.result()["result"])["error"] == "not_run"
    life.exit(0)
    assert perdure.ended()["state"] == "success"


def test_an_effect_waits_behind_an_approval_and_a_read_does_not(perdure):
    gated = PAY | {"approval": "always"}
    first = start(perdure, on_interrupt="wait")
    verdicts = [first.begin(call) for call in calls_of(first, gated, MAIL, LOOK)]
    assert [each["verdict"] for each in verdicts] == ["wait", "wait", "go"]
    first.finish(verdicts[2])
    first.exit(0)
    perdure.wait_until("work", "waiting")
    perdure("reject", "r1-i1", code=None)

    second = Life(perdure, 2)

    told = [second.begin(call) for call in calls_of(second, gated, MAIL, LOOK)]
    assert [json.loads(each["result"])["error"] for each in told[:2]] == ["rejected", "not_run"]
    second.exit(0)


@pytest.mark.parametrize("fate", ["paid", "refused", "asked"])
def test_an_effect_comes_after_those_of_an_earlier_inner_agent(perdure, fate):
    life = start(perdure, on_interrupt="wait")
    clerk, mail = calls_of(life, {"kind": "agent", "name": "clerk", "arguments": {}}, MAIL)
    working = life.begin(clerk)
    with ThreadPoolExecutor() as threads:
        mailing = threads.submit(life.begin, mail)
        (pay,) = calls_of(
            life, PAY | ({"approval": "always"} if fate == "asked" else {}), parent=working["step"]
        )
        assert not mailing.done()
        paying = life.begin(pay)
        if fate != "asked":
            life.finish(
                paying, **({} if fate == "paid" else {"outcome": "errored", "saw": [{"no_effect": True}]})
            )
            life.finish(working)

    assert mailing.result()["verdict"] == {"paid": "go", "refused": "replay", "asked": "wait"}[fate]
    life.exit(0)


def test_a_model_repeats_a_call_only_if_its_tool_allows_that(perdure):
    life = start(perdure, on_interrupt="wait")
    pay, twin = calls_of(life, PAY, PAY)
    life.finish(life.begin(pay))
    assert json.loads(life.begin(twin)["result"])["error"] == "duplicate"
    (allowed,) = calls_of(life, PAY | {"repeat": "allow"}, parent=pay["parent"])
    life.finish(life.begin(allowed))
    life.finish(life.begin(PAY))  # The program's own.
    (again,) = calls_of(life, PAY, parent=allowed["parent"])

    assert life.begin(again)["verdict"] == "wait"

    assert "an equal call already ran" in perdure.status().interrupt["reason"]
    life.exit(0)
