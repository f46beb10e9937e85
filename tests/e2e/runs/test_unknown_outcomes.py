"""A call that may or may not have run is sent again only if that is safe, or a person says so."""

import pytest
from dags import REFUND, agent_dag, noting, refund_dag
from replies import HANG_UP, Reply, asks, provider_error, says

CUT_OFF = {"502": Reply("", 502), "504": Reply("", 504), "lost connection": HANG_UP}


def lose_the_refunds_reply(perdure, server):
    dag = refund_dag(server, retries=3)
    dag["tasks"]["report"] = noting("report", depends_on="settle")
    server.tool("issue_refund").next(HANG_UP)
    return perdure.run(dag, code=1).interrupt["id"]


def assert_held(status):
    assert status.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert (status.interrupt["kind"], status.interrupt["tool"]) == ("outcome_unknown", "issue_refund")
    assert f"perdure resolve {status.interrupt['id']}" in status.error("settle")["message"]
    assert status.task("settle")["output"] is None


def test_a_refund_delivered_just_before_a_kill_is_never_resent_without_resolve(perdure, server):
    dag = refund_dag(server, retries=3)
    refund = server.tool("issue_refund")
    delivered = refund.hold_next()
    run = perdure.start_run(dag)
    delivered.wait()
    run.kill()

    for command in (
        ["resume", "r1"],
        ["run", "dag.json", "--run-id", "r1"],
        ["retry", "r1"],
        ["clear", "r1"],
        ["clear", "r1", "settle", "--from-step", "1", "--repeat-effects"],
    ):
        status = perdure.json(*command, code=1)
        assert_held(status)
        assert (refund.count, server.model().turns) == (1, [1, 2])

    assert perdure.json("resolve", status.interrupt["id"], "--ran").task("settle")["output"] == "Refunded."
    assert refund.count == 1


@pytest.mark.parametrize("reply", CUT_OFF.values(), ids=CUT_OFF)
def test_a_once_call_that_is_cut_off_holds_the_task(perdure, server, reply):
    dag = refund_dag(server, {"on_error": "fail"}, retries=3)
    server.tool("issue_refund").next(reply)

    status = perdure.run(dag, code=1)

    assert_held(status)
    assert (status.task("settle")["attempts"], status.interrupt["arguments"]) == (1, REFUND[1])
    assert (server.tool("issue_refund").count, server.model().turns) == (1, [1, 2])


@pytest.mark.parametrize("reply", CUT_OFF.values(), ids=CUT_OFF)
def test_an_idempotent_call_that_is_cut_off_is_resent_with_the_same_key(perdure, server, reply):
    dag = refund_dag(server, {"effect": "idempotent"})
    refund = server.tool("issue_refund")
    refund.next(reply)

    assert perdure.run(dag).task("settle")["attempts"] == 1

    assert refund.arguments == [REFUND[1]] * 2
    assert refund.keys[0] and refund.keys[0] == refund.keys[1]


def test_the_key_outlives_a_crash_and_belongs_to_one_call(perdure, server):
    dag = agent_dag(server, {"issue_refund": {"effect": "idempotent", "repeat": "allow"}})
    server.model().script(asks(REFUND), asks(REFUND), says("Refunded twice."))
    refund = server.tool("issue_refund")
    delivered = refund.hold_next()
    run = perdure.start_run(dag)
    delivered.wait()
    run.kill()

    perdure.json("resume", "r1")
    perdure.run(dag, run="r2")

    assert refund.keys[0] == refund.keys[1]
    assert (refund.count, len(set(refund.keys))) == (5, 4)


def test_a_post_that_is_read_on_a_reused_connection_and_dropped_is_delivered_once(perdure, server):
    lose_the_refunds_reply(perdure, server)

    *earlier, refund = server.requests
    assert refund.endpoint == "issue_refund"
    assert refund.connection in {request.connection for request in earlier}
    assert server.tool("issue_refund").count == 1


def test_a_refund_that_timed_out_is_still_held_after_an_edit_and_a_clear(perdure, server):
    dag = refund_dag(server, {"timeout": "1s"}, retries=3)
    refund = server.tool("issue_refund")
    refund.hold_next()
    assert_held(perdure.run(dag, code=1))

    dag["tasks"]["settle"]["prompt"] = "Please refund order 17."
    status = perdure.clear(dag, "settle", code=1)

    assert_held(status)
    assert (refund.count, server.model().turns) == (1, [1, 2])
    perdure.json("resolve", status.interrupt["id"], "--ran", "--output", "re_81")
    assert (refund.count, server.model().turns) == (1, [1, 2, 1, 2, 3])
    assert server.model().requests[-1].results[-1] == "re_81"


def test_resolve_ran_gives_the_model_the_output_and_records_who_said_so(perdure, server):
    interrupt = lose_the_refunds_reply(perdure, server)

    status = perdure.json("resolve", interrupt, "--ran", "--output", "re_81", "--by", "Ann", "--note", "seen")

    assert (status.states, status["interrupts"]) == ({"settle": "success", "report": "success"}, [])
    assert (server.tool("issue_refund").count, server.model().turns) == (1, [1, 2, 3])
    assert server.model().requests[-1].results[-1] == "re_81"
    answer = perdure.journal("settle")["interrupts"][0]["answer"]
    assert (answer["resolution"], answer["by"], answer["note"]) == ("ran", "Ann", "seen")
    assert answer["caller"] not in (None, "Ann")


def test_resolve_not_ran_sends_the_call_again(perdure, server):
    interrupt = lose_the_refunds_reply(perdure, server)

    assert perdure.json("resolve", interrupt, "--not-ran")["state"] == "success"
    assert (server.tool("issue_refund").count, server.model().turns) == (2, [1, 2, 3])


def test_a_second_resolve_is_refused(perdure, server):
    interrupt = lose_the_refunds_reply(perdure, server)
    server.model().at_turn(3, provider_error(401))
    perdure.json("resolve", interrupt, "--ran", code=1)

    for outcome in ("--not-ran", "--ran"):
        refusal = perdure.refusal("resolve", interrupt, outcome)
        assert refusal["type"] == "ConflictError" and "already" in refusal["message"]
    assert server.tool("issue_refund").count == 1


def test_of_many_resolves_at_once_one_wins(perdure, server):
    interrupt = lose_the_refunds_reply(perdure, server)

    racers = [perdure.start("resolve", interrupt, "--not-ran", "--json") for _ in range(5)]

    assert sorted(racer.finish(None).code for racer in racers) == [0, 1, 1, 1, 1]
    assert server.tool("issue_refund").count == 2


def test_a_resolve_that_makes_no_sense_settles_nothing(perdure, server):
    interrupt = lose_the_refunds_reply(perdure, server)

    for flags in ([], ["--ran", "--not-ran"], ["--not-ran", "--output", "re_81"]):
        assert perdure.refusal("resolve", interrupt, *flags, code=2)["type"] == "UsageError"
    for unknown in ("r1-i9", "r9-i1", "nonsense"):
        assert perdure.refusal("resolve", unknown, "--ran")["type"] == "NotFoundError"
    assert [waiting["id"] for waiting in perdure.json("inbox")] == [interrupt]


def test_the_task_goes_on_only_when_every_call_is_settled(perdure, server):
    dag = agent_dag(server, {"issue_refund": {}, "send_email": {"parallel": True}})
    server.model().script(asks(REFUND, ("send_email", {})), says("Done."))
    holds = [server.tool(name).hold_next() for name in dag["tools"]]
    run = perdure.start_run(dag)
    for hold in holds:
        hold.wait()
    run.kill()
    ids = {each["tool"]: each["id"] for each in perdure.json("resume", "r1", code=1)["interrupts"]}

    assert_held(perdure.json("resolve", ids["send_email"], "--not-ran", code=1))
    assert server.tool("send_email").count == 1
    perdure.json("resolve", ids["issue_refund"], "--ran")

    assert (server.tool("issue_refund").count, server.tool("send_email").count) == (1, 2)


def test_a_command_tool_that_is_killed_has_an_unknown_outcome(perdure, server):
    dag = refund_dag(server, {"shell": "echo refund >> ran; kill -KILL $$"}, retries=3)

    assert_held(perdure.run(dag, code=1))
    assert perdure.lines("ran") == ["refund"]


def test_a_task_that_another_reads_is_not_given_a_made_up_output(perdure):
    create = {"shell": "kill -9 $$", "effect": "once"}
    use = {"depends_on": "create", "shell": "cat >> used", "stdin": "/orders/{{ tasks.create.output }}"}
    interrupt = perdure.run({"tasks": {"create": create, "use": use}}, code=1).interrupt["id"]

    assert "task use reads task create" in perdure.refusal("resolve", interrupt, "--ran", code=2)["message"]
    perdure("resolve", interrupt, "--ran", "--output", "17")

    assert perdure.lines("used") == ["/orders/17"]
