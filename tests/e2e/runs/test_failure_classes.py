"""The class of a failure decides whether it is retried, and what the next attempt replays."""

import json

import pytest
from dags import LOOKUP, REFUND, add_specialist, agent_dag, noting, refund_dag
from replies import HANG_UP, Reply, asks, completion, provider_error, says
from waiting import eventually

RETRIED = {
    "500": (provider_error(500), "ModelUnavailableError"),
    "429": (provider_error(429, "rate_limit_exceeded"), "ModelRateLimitError"),
    "lost connection": (HANG_UP, "ConnectionError"),
    "damaged reply": (Reply('{"choices": [{"mess'), "ModelResponseError"),
    "truncated": (asks(REFUND, finish_reason="length"), "ModelTruncatedError"),
    "refused": (completion({"content": None, "refusal": "No."}, "stop"), "ModelRefusalError"),
}

PERMANENT = {
    "401": (provider_error(401, "invalid_api_key"), "ModelAuthenticationError"),
    "quota": (provider_error(429, "insufficient_quota"), "ModelQuotaError"),
    "400": (provider_error(400, "invalid_value"), "ModelRequestError"),
}


@pytest.mark.parametrize(("reply", "error"), RETRIED.values(), ids=RETRIED)
def test_a_passing_failure_uses_the_retries_and_only_its_turn_is_asked_again(perdure, server, reply, error):
    dag = refund_dag(server, retries=2)
    server.model().at_turn(2, *[reply] * 3)

    status = perdure.run(dag, code=1)

    assert (status.error("settle")["type"], status.error("settle")["retryable"]) == (error, True)
    assert (status.task("settle")["attempts"], server.model().turns) == (3, [1, 2, 2, 2])
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 0)


@pytest.mark.parametrize(("reply", "error"), PERMANENT.values(), ids=PERMANENT)
def test_a_permanent_failure_waits_for_a_person(perdure, server, reply, error):
    dag = refund_dag(server, retries=3)
    dag["models"]["main"]["request_retries"] = 2
    server.model().at_turn(2, reply)

    status = perdure.run(dag, code=1)

    assert (status.error("settle")["type"], status.error("settle")["retryable"]) == (error, False)
    assert "the provider says" in status.error("settle")["message"]
    assert (status.task("settle")["attempts"], server.model().turns) == (1, [1, 2])
    perdure.json("retry", "r1")
    assert (server.model().turns, server.tool("lookup_order").count) == ([1, 2, 2, 3], 1)


def test_a_short_retry_after_is_served_within_the_attempt(perdure, server):
    dag = refund_dag(server)
    del dag["models"]["main"]["request_retries"]
    server.model().at_turn(2, *[provider_error(429, headers={"retry-after-ms": "20"})] * 2)

    assert perdure.run(dag).task("settle")["attempts"] == 1
    assert server.model().turns == [1, 2, 2, 2, 3]


def test_a_long_retry_after_sets_the_retry_which_a_restart_keeps(perdure, server):
    dag = refund_dag(server, retries=1)
    dag["models"]["main"]["request_retries"] = 2
    server.model().at_turn(1, provider_error(429, headers={"Retry-After": "3600"}))
    run = perdure.start_run(dag)
    run.wait_for("retries in 1h after ModelRateLimitError")
    due = perdure.status().task("settle")["reason"]
    assert due.startswith("retries at ")

    run.kill()
    perdure.start("resume", "r1")
    eventually(lambda: perdure.status()["active"], "the run to be driven")

    assert perdure.status().task("settle")["reason"] == due
    assert server.model().turns == [1]


def test_a_model_that_goes_silent_times_out_and_is_asked_again(perdure, server):
    dag = agent_dag(server, {}, retries=1)
    dag["models"]["main"]["timeout"] = "300ms"
    server.model().script(says("Done."))
    server.model().hold_turn(1)
    server.model().hold_turn(1)

    status = perdure.run(dag, code=1)

    assert (status.error("settle")["type"], status.task("settle")["attempts"]) == ("TimeoutError", 2)


def test_an_invalid_final_output_is_asked_for_again(perdure, server):
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}}, output="json", retries=1)
    server.model().script(asks(LOOKUP), says('{"paid": true}'))
    server.model().at_turn(2, says("It is paid."))

    assert perdure.run(dag).task("settle")["output"] == {"paid": True}
    assert (server.model().turns, server.tool("lookup_order").count) == ([1, 2, 2], 1)


def test_a_tools_error_is_told_to_the_model_and_replays_as_history(perdure, server):
    dag = refund_dag(server, retries=1)
    server.tool("issue_refund").next(Reply("the card has expired", 402))
    server.model().at_turn(3, provider_error(500))

    perdure.run(dag)

    assert server.tool("issue_refund").count == 1
    told = json.loads(server.model().requests[-1].results[-1])
    assert (told["error"], told["output"]) == ("tool_failed", "the card has expired")


def test_under_on_error_fail_the_retry_runs_only_the_failed_call(perdure, server):
    dag = refund_dag(server, {"on_error": "fail"}, retries=1)
    server.tool("issue_refund").next(Reply("try later", 429), Reply("try later", 409))

    status = perdure.run(dag, code=1)

    assert (status.error("settle")["type"], status.task("settle")["attempts"]) == ("ToolFailedError", 2)
    assert "issue_refund (support)" in status.error("settle")["message"]
    perdure.json("retry", "r1")
    assert server.model().turns == [1, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 3)
    assert "try later" not in server.model().requests[-1].results[-1]


def test_the_turn_limit_spans_retries_and_a_person_renews_it(perdure, server):
    dag = agent_dag(server, {"lookup_order": {"effect": "read"}}, limits={"turns": 3}, retries=5)
    server.model().script(*[asks(LOOKUP)] * 5, says("Done."))
    server.model().at_turn(3, provider_error(500))

    status = perdure.run(dag, code=1)

    assert (status.error("settle")["type"], status.task("settle")["attempts"]) == ("LimitExceededError", 2)
    assert server.model().turns == [1, 2, 3, 3]
    assert perdure.json("retry", "r1").task("settle")["output"] == "Done."
    assert server.model().turns == [1, 2, 3, 3, 4, 5, 6]


def test_the_turn_limit_is_50_unless_set_and_counts_inner_agents(perdure, server):
    dag = agent_dag(server, {})
    add_specialist(server, dag)
    server.model().script(*[asks(("specialist", {"input": "Again."}))] * 50)
    server.model("inner").script(says("Nothing new."))

    assert perdure.run(dag, code=1).error("settle")["type"] == "LimitExceededError"
    assert (server.model().count, server.model("inner").count) == (25, 25)


def test_a_command_is_retried_and_retry_renews_its_retries(perdure):
    dag = {"tasks": {"flaky": noting("try", "echo out of paper >&2; exit 7", retries=2, retry_delay="1ms")}}

    error = perdure.run(dag, code=1).error("flaky")

    assert error["type"] == "CommandFailedError"
    assert "code 7" in error["message"] and "out of paper" in error["message"]
    assert len(perdure.lines("ran")) == 3
    assert perdure.json("retry", "r1", code=1).task("flaky")["attempts"] == 6
    assert len(perdure.lines("ran")) == 6
