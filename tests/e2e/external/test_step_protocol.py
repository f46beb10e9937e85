"""The step protocol over HTTP. The test speaks for a task's process, and checks each reply against the OpenAPI file."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import Client
from step_client import PAY, PROXY, Life, start
from stored import store_content


def test_an_earlier_attempts_process_can_record_nothing(perdure):
    first = start(perdure, retries=1)
    looking = first.begin({"name": "look", "effect": "read"})
    first.exit(1)
    second = Life(perdure, 2)
    before = perdure.journal("work")

    assert first.request("beginStep", PAY).status == 401
    assert first.request("finishStep", {"outcome": "succeeded"}, looking["step"]).status == 401
    assert second.request("finishStep", {"outcome": "succeeded"}, looking["step"]).status == 409

    assert perdure.journal("work") == before
    second.exit(0)


CALL = "<think>Now.</think>pay(order=17)"
JUDGED = [
    ({"text": ""}, {}),
    ({"text": CALL}, {}),
    ({"text": "Paid.", "tools": ["pay"]}, {}),
    ({"text": "", "tools": ["pay"], "calls": [{"tool": "pay"}]}, {}),
    ({"text": "", "tools": []}, {"flaw": "empty"}),
    ({"text": "<think>Draw.</think>", "tools": [], "has_media": True}, {"output": ""}),
    ({"text": CALL, "tools": ["look"]}, {"output": "pay(order=17)"}),
    (
        {"text": CALL, "tools": ["pay"], "has_media": True},
        {"flaw": "call_as_text", "output": "pay(order=17)"},
    ),
]


def test_an_answer_is_judged_if_its_tools_are_named_and_the_verdict_replays(perdure):
    life = start(perdure, retries=1)
    intents = [{"kind": "model", "name": "m", "request": {"case": case}} for case in range(len(JUDGED))]
    replies = []
    for intent, (ending, verdict) in zip(intents, JUDGED, strict=True):
        go = life.begin(intent)
        assert life.request("finishStep", {"outcome": "succeeded", "tools": [""]}, go["step"]).status == 400
        replies.append(life.finish(go, result="raw", **ending))
        plain = {"verdict": "replay", "step": go["step"], "outcome": "succeeded", "result": "raw"}
        assert replies[-1] == plain | verdict
    life.exit(1)

    life = Life(perdure, 2)

    assert [life.begin(intent) for intent in intents] == replies
    life.exit(0)


def test_an_answers_output_is_stored_masked_and_replays_with_its_secret(perdure):
    pin = "a-secret-of-some-length"
    perdure.env["PIN"] = pin
    life = start(perdure, retries=1, env={"PIN": "{{ secrets.PIN }}"})
    intent, text = {"kind": "model", "name": "m", "request": {"model": "m"}}, f"<think>Hm.</think>Use {pin}."
    assert life.finish(life.begin(intent), result=text, text=text, tools=[])["output"] == f"Use {pin}."
    life.exit(1)

    life = Life(perdure, 2)
    replayed = life.begin(intent)

    assert (replayed["result"], replayed["output"]) == (text, f"Use {pin}.")
    life.exit(0)
    perdure.ended()
    assert pin.encode() not in store_content(perdure.data)


def test_a_steps_token_and_an_api_token_do_not_stand_in_for_each_other(perdure):
    daemon = perdure.serve({"own": {"tasks": {"work": {"shell": PROXY}}}}, "--listen", "127.0.0.1:0")
    life = start(perdure)

    Client(daemon.url, life.token).refusal(401, "listRuns")
    life.token = perdure.json("token", "create", "boss", "--role", "admin")["token"]
    assert life.request("beginStep", PAY).status == 401


def test_equal_calls_replay_in_turn_and_in_any_order_with_others(perdure):
    first = start(perdure, retries=1)
    for intent, result in ((PAY, "one"), ({"name": "mail"}, "sent"), (PAY, "two")):
        first.finish(first.begin(intent), result=result)
    first.exit(1)

    second = Life(perdure, 2)

    assert [second.begin(intent)["result"] for intent in ({"name": "mail"}, PAY, PAY)] == [
        "sent",
        "one",
        "two",
    ]
    assert second.begin(PAY)["verdict"] == "go"


def test_a_call_that_comes_back_with_other_arguments_needs_approval(perdure):
    first = start(perdure, retries=1)
    first.finish(first.begin(PAY), result="paid")
    first.exit(1)
    second = Life(perdure, 2)

    reply = second.begin(PAY | {"arguments": {"order": 17, "at": "noon"}})

    assert (reply["verdict"], reply["error"]["type"]) == ("wait", "UnsupportedToolDeferralError")
    second.exit(0)
    status = perdure.ended()
    assert (status["state"], status.interrupt["earlier_call"]["arguments"]) == ("failed", {"order": 17})


def test_an_idempotent_call_in_doubt_is_resent_under_its_key(perdure):
    life = start(perdure)
    go = life.begin(PAY | {"effect": "idempotent"})

    again = life.finish(go, "unknown", error="timed out")

    assert (again["idempotency_key"], again["delay_seconds"]) == (go["idempotency_key"], 0.5)
    assert life.finish(again, result="paid")["result"] == "paid"


def test_a_process_that_exits_with_a_call_open_does_not_succeed(perdure):
    life = start(perdure)
    life.begin(PAY)

    life.exit(0)

    assert perdure.ended().error("work")["type"] == "ToolOutcomeUnknownError"


def test_a_crash_of_the_engine_leaves_an_open_call_unknown(perdure):
    daemon = perdure.serve({"own": {"tasks": {"work": {"shell": PROXY, "retries": 1}}}})
    start(perdure).begin(PAY)

    daemon.process.kill()

    status = perdure.json("resume", "r1", code=1)
    assert (status.error("work")["type"], status.interrupt["tool"]) == ("ToolOutcomeUnknownError", "pay")


def test_a_key_holds_another_run_until_the_call_has_ended(perdure):
    first, second = start(perdure), start(perdure, "r2")
    go = first.begin(PAY | {"key": "17"})

    with ThreadPoolExecutor() as threads:
        held = threads.submit(second.begin, PAY | {"key": "17"})
        second.finish(second.begin({"name": "look", "effect": "read"}))
        assert not held.done()
        first.finish(go, result="paid")

    assert (held.result()["verdict"], held.result()["result"]) == ("replay", "paid")


def test_an_answers_calls_are_asked_about_together_and_can_be_edited(perdure):
    first = start(perdure, on_interrupt="wait")
    schema = {"type": "object", "required": ["order"]}
    gated = PAY | {"approval": "always", "repeat": "allow", "parameters": schema}
    answer = first.answer(PAY, PAY)["step"]
    calls = [gated | {"parent": answer, "call": place} for place in (1, 2)]
    assert first("askAboutSteps", {"calls": calls}) == {"verdict": "wait", "error": None}
    first.exit(0)
    perdure.wait_until("work", "waiting")
    assert "order" in perdure.refusal("approve", "r1-i1", "--args", "{}", code=2)["message"]
    perdure("approve", "r1-i1", "--args", '{"order": 18}')
    second = Life(perdure, 2)
    perdure("reject", "r1-i2")

    assert second.answer()["result"] == "raw"
    go = second.begin(calls[0])
    assert go["arguments"] == {"order": 18}
    assert json.loads(second.finish(go, result="paid")["for_model"])["arguments"] == {"order": 18}
    assert second.begin(calls[1])["rejected"]
    second.exit(0)
    assert perdure.ended().task("work")["usage"]["input_tokens"] == 7


def test_a_process_that_goes_on_past_a_question_gets_nothing_more(perdure):
    life = start(perdure, on_interrupt="wait")
    assert life.begin(PAY | {"approval": "always"})["verdict"] == "wait"

    assert life.begin({"name": "mail"})["verdict"] == "wait"

    life.exit(0)
    perdure.wait_until("work", "waiting")
    assert [name for name, _ in perdure.steps("work")] == ["work", "pay"]


def test_a_fault_classifies_the_exit_and_withdraws_its_answer(perdure):
    first = start(perdure, retries=1)
    good = first.answer()["step"]
    bad = first.answer(parent=good)["step"]
    first(
        "reportFault", {"type": "InvalidOutputError", "message": "not JSON", "retryable": True, "answer": bad}
    )
    first.exit(1)
    second = Life(perdure, 2)

    assert second.answer()["step"] == good
    assert second.answer(parent=good)["step"] > bad

    second("reportFault", {"type": "OutOfStock", "message": "none left"})
    second.exit(1)
    error = perdure.ended().error("work")
    assert (error["type"], error["retryable"]) == ("OutOfStock", False)


@pytest.mark.parametrize(("arguments", "verdict"), [({"order": 17}, "replay"), ({"order": "17"}, "wait")])
def test_a_call_that_a_fallback_model_made_is_not_made_again_for_the_first(perdure, arguments, verdict):
    first = start(perdure, retries=1)
    first.finish(first.begin({"kind": "model", "name": "m", "request": {"model": "m"}}), "failed")
    backup = first.answer(PAY, model="backup")["step"]
    first.finish(first.begin(PAY | {"parent": backup, "call": 1}), result="paid")
    first.exit(1)
    second = Life(perdure, 2)
    call = PAY | {"arguments": arguments}

    answer = second.answer(call)["step"]

    assert second.begin(call | {"parent": answer, "call": 1})["verdict"] == verdict


def test_a_call_is_made_once_whichever_of_two_answers_comes_first(perdure):
    first = start(perdure, retries=1)
    slow, fast = (first.answer(PAY, model=model)["step"] for model in ("slow", "fast"))
    first.finish(first.begin(PAY | {"parent": fast, "call": 1}), result="paid")
    first.exit(1)
    second = Life(perdure, 2)
    for model in ("slow", "fast"):
        second.answer(PAY, model=model)

    assert second.begin(PAY | {"parent": slow, "call": 1})["result"] == "paid"
    assert second.begin(PAY | {"parent": fast, "call": 1})["verdict"] == "wait"
    assert "an equal call already ran" in perdure.status().interrupt["reason"]


def test_calls_that_differ_only_in_their_keys_keep_their_own_results(perdure):
    ana, bob = ({"name": "mail", "key": key} for key in ("ana", "bob"))
    first = start(perdure, retries=1)
    first.finish(first.begin(ana), "failed")
    first.finish(first.begin(bob), result="to bob")
    first.exit(1)
    second = Life(perdure, 2)

    assert second.finish(second.begin(ana), result="to ana")["result"] == "to ana"
    assert second.begin(bob)["result"] == "to bob"


def test_an_approval_does_not_cover_a_call_with_another_key(perdure):
    ana, bob = ({"name": "mail", "key": key, "approval": "always"} for key in ("ana", "bob"))
    first = start(perdure, on_interrupt="wait")
    first.begin(ana)
    first.exit(0)
    perdure.wait_until("work", "waiting")
    perdure("approve", "r1-i1")
    second = Life(perdure, 2)

    assert second.begin(bob)["verdict"] == "wait"
    assert second.begin(ana)["verdict"] == "go"


def test_a_once_task_that_stopped_at_a_step_cannot_be_said_to_have_run(perdure):
    first = start(perdure, on_interrupt="wait", effect="once")
    first.begin(PAY | {"approval": "always"})
    first.exit(0)
    perdure.wait_until("work", "waiting")

    assert "did not run to its end" in perdure.refusal("resolve", "r1-i2", "--ran")["message"]
    perdure("approve", "r1-i1", code=3)
    assert "did not run to its end" in perdure.refusal("resolve", "r1-i2", "--ran")["message"]

    perdure("resolve", "r1-i2", "--not-ran")
    assert Life(perdure, 2).begin(PAY | {"approval": "always"})["verdict"] == "go"


def test_an_agent_that_is_begun_again_replays_its_steps(perdure):
    life = start(perdure)
    agent = {"kind": "agent", "name": "clerk"}
    go = life.begin(agent)
    answer = life.answer(PAY, parent=go["step"])["step"]
    life.finish(life.begin(PAY | {"parent": answer, "call": 1}), result="paid")
    assert life.finish(go, "failed")["outcome"] == "failed"

    again = life.begin(agent)

    assert life.answer(PAY, parent=again["step"])["step"] == answer
    assert life.begin(PAY | {"parent": answer, "call": 1})["result"] == "paid"


def test_a_call_whose_answer_was_superseded_is_not_resent(perdure):
    life = start(perdure)
    agent = {"kind": "agent", "name": "clerk", "parent": life.answer(PAY)["step"], "call": 1}
    go = life.begin(agent)
    inner = life.answer(PAY, parent=go["step"])["step"]
    paying = life.begin(PAY | {"effect": "idempotent", "parent": inner, "call": 1})
    life.finish(go, "failed")
    life.begin(agent | {"arguments": {"other": True}})

    assert life.finish(paying, "unknown")["verdict"] == "wait"


@pytest.mark.parametrize(
    ("keys", "outcome", "state"),
    [
        ({"limits": {"tool_calls": 1}}, "succeeded", "failed"),
        ({"on_interrupt": "wait"}, "unknown", "waiting"),
    ],
)
def test_a_process_that_ignores_a_stop_is_ended(perdure, keys, outcome, state):
    life = start(perdure, grace="1s", **keys)
    life.finish(life.begin(PAY), outcome)

    assert life.begin({"name": "mail"})["verdict"] == "wait"

    perdure.wait_until("work", state)


def test_a_wrong_request_is_refused_and_records_nothing(perdure):
    life = start(perdure)
    answer = life.answer(PAY)["step"]
    go = life.begin(PAY | {"parent": answer, "call": 1})
    before = perdure.journal("work")

    for status, operation, body, step, words in [
        (400, "beginStep", {}, None, 'needs a "name"'),
        (400, "beginStep", PAY | {"efect": "read"}, None, 'did you mean "effect"'),
        (400, "beginStep", PAY | {"effect": "twice"}, None, "one of read, idempotent, once"),
        (400, "beginStep", PAY | {"kind": "approval"}, None, "one of model, tool, agent"),
        (400, "beginStep", PAY | {"key": ""}, None, "must not be empty"),
        (400, "beginStep", PAY | {"approval": ""}, None, "must say why"),
        (400, "beginStep", PAY | {"key": "k" * 1025}, None, "more than 1024 bytes"),
        (400, "beginStep", PAY | {"call": 1}, None, "go together"),
        (400, "beginStep", {"kind": "model", "name": "m"}, None, 'needs "request"'),
        (409, "beginStep", PAY | {"parent": 99, "call": 1}, None, "no such step"),
        (409, "beginStep", PAY | {"parent": 1, "call": 1}, None, "was not given it"),
        (409, "beginStep", PAY | {"parent": answer, "call": 2}, None, "no call 2"),
        (409, "beginStep", PAY | {"parent": answer, "call": 1}, None, "begun already"),
        (400, "askAboutSteps", {"calls": [PAY]}, None, '"parent" and "call"'),
        (400, "finishStep", {"outcome": "open"}, go["step"], '"outcome" must be'),
        (409, "finishStep", {"outcome": "succeeded"}, 1, "is not open"),
        (409, "finishStep", {"outcome": "succeeded"}, answer, "is not open"),
        (404, "finishStep", {"outcome": "succeeded"}, "x", "/api/v1/steps"),
        (409, "reportFault", {"type": "T", "message": "m", "answer": go["step"]}, None, "is no answer"),
    ]:
        response = life.request(operation, body, step)
        assert response.status == status and words in response.error["message"], (body, response)

    assert perdure.journal("work") == before
