"""Only proof says that a call did not act. Every request that reaches a tool here counts as an effect."""

import pytest
from dags import REFUND, agent_dag, noting
from mcp_http_shop import BUY, Shop
from mcp_peers import mcp_dag
from replies import HANG_UP, Reply, asks, says
from step_client import AGAIN, PAY, Life, script, start

SOON = {"Retry-After": "0"}
PROOFS = [Reply("", status) for status in (307, 400, 429, 501)] + [Reply("", 503, SOON)]
DOUBTS = [Reply("", status) for status in (302, 303, 499, 500, 503, 520)]


def status_of(reply):
    return str(reply.status)


def ordering(server, **keys):
    return {"http": {"url": server.tool("order").url, "body": {"item": 1}}, **keys}


def tries_twice(server, **keys):
    server.model().script(asks(REFUND), asks(REFUND), says("Done."))
    return agent_dag(server, {"issue_refund": keys})


@pytest.mark.parametrize("reply", PROOFS, ids=status_of)
def test_a_refused_request_is_sent_again(perdure, server, reply):
    dag = tries_twice(server)
    dag["tasks"]["order"] = ordering(server, retries=1)
    for tool in ("issue_refund", "order"):
        server.tool(tool).next(reply)

    perdure.run(dag)

    assert (server.tool("issue_refund").count, server.tool("order").count) == (2, 2)


@pytest.mark.parametrize("reply", DOUBTS, ids=status_of)
def test_any_other_status_goes_to_a_person(perdure, server, reply):
    dag = tries_twice(server, on_error="fail")
    dag["tasks"]["order"] = ordering(server, retries=1)
    for tool in ("issue_refund", "order"):
        server.tool(tool).next(reply)

    status = perdure.run(dag, code=1)

    assert [each["kind"] for each in status["interrupts"]] == ["outcome_unknown"] * 2
    assert (server.tool("issue_refund").count, server.tool("order").count) == (1, 1)


def test_a_read_is_told_of_any_status_with_its_body(perdure, server):
    server.tool("issue_refund").next(Reply("the index is down", 500))

    perdure.run(tries_twice(server, effect="read"))

    assert '"output":"the index is down"' in server.model().requests[-1].results[0]


def test_success_status_adds_to_2xx(perdure, server):
    server.model().script(asks(REFUND), says("Done."))
    dag = agent_dag(server, {"issue_refund": {"success_status": 409}})
    dag["tasks"]["order"] = ordering(server)
    dag["tasks"]["order"]["http"]["success_status"] = [302, 303]
    server.tool("issue_refund").next(Reply("refunded already", 409))
    server.tool("order").next(Reply("see the receipt", 303, {"Location": "/orders/1"}))

    assert perdure.run(dag).task("order")["output"] == "see the receipt"
    assert server.model().requests[-1].results == ["refunded already"]


@pytest.mark.parametrize(
    ("method", "keys", "sends"),
    [
        ("POST", {}, 1),
        ("PATCH", {}, 1),
        ("POST", {"poll": "1s"}, 2),
        ("POST", {"effect": "read"}, 2),
        ("GET", {}, 2),
    ],
)
def test_a_clear_resends_only_a_request_that_is_a_read(perdure, server, method, keys, sends):
    dag = {"tasks": {"order": {"http": {"url": server.tool("order").url, "method": method}, **keys}}}

    perdure.run(dag)
    perdure.clear(dag)

    assert server.tool("order").count == sends


def test_a_post_that_was_sent_as_a_read_is_not_sent_again_unasked(perdure, server):
    perdure.run({"tasks": {"order": ordering(server, effect="read")}})

    status = perdure.clear({"tasks": {"order": ordering(server)}}, code=1)

    assert "when it counted as a read" in status.interrupt["reason"]
    assert server.tool("order").count == 1
    perdure("approve", status.interrupt["id"])
    assert server.tool("order").count == 2


def test_a_409_to_a_resend_is_not_told_to_the_model(perdure, server):
    server.model().script(asks(REFUND), says("Done."))
    refund = server.tool("issue_refund")
    refund.next(HANG_UP, Reply("the first is still at work", 409))

    perdure.run(agent_dag(server, {"issue_refund": {"effect": "idempotent"}}))

    assert (refund.count, len(set(refund.keys))) == (3, 1)
    assert "409" not in server.model().requests[-1].results[0]


@pytest.mark.parametrize(("code", "runs"), [(1, 1), (75, 1), (199, 3)])
def test_only_exit_code_199_lets_a_once_command_run_again(perdure, code, runs):
    dag = script(f"perdure step pay -- sh -c 'echo pay >> calls; exit {code}'", retries=2)
    dag["tasks"]["plain"] = noting("plain", f"exit {code}", effect="once", retries=2, retry_delay=0)

    perdure.run(dag, code=1)

    assert (len(perdure.lines("ran")), len(perdure.lines("calls"))) == (runs, runs)


@pytest.mark.parametrize(
    ("last", "runs"),
    [("sh mail.sh", 1), ("perdure step mail -- sh -c 'exit 199'", 1), ("sh mail.sh || exit 199", 2)],
)
def test_one_commands_199_does_not_speak_for_its_script(perdure, last, runs):
    perdure.write("exit 199", "mail.sh")
    tasks = {"pay": noting("pay", last, effect="once"), "alone": {"shell": "sh mail.sh", "effect": "once"}}

    status = perdure.run({"defaults": {"retries": 1, "retry_delay": 0}, "tasks": tasks}, code=1)

    assert (len(perdure.lines("ran")), status.task("alone")["attempts"]) == (runs, 2)


@pytest.mark.parametrize(
    ("code", "status", "is_unknown"),
    [
        (-32602, 200, False),
        (-32602, 400, False),
        (-32603, 200, True),
        (-32001, 200, True),
        (-32001, 408, True),
        (-32602, 500, True),
    ],
)
def test_only_a_malformed_mcp_request_did_not_act(perdure, server, code, status, is_unknown):
    shop = Shop(server)
    error = {"code": code, "message": "no"}
    shop.calls.append(
        lambda request: Reply({"jsonrpc": "2.0", "id": request.json["id"], "error": error}, status)
    )

    ended = perdure.run(mcp_dag(server, shop.mcp, BUY), code=int(is_unknown))

    assert [each["kind"] for each in ended["interrupts"]] == ["outcome_unknown"] * is_unknown
    assert perdure.journal("work")["effects"][0]["state"] == ("unknown" if is_unknown else "none")


def test_the_engine_judges_what_a_process_saw(perdure):
    raised = {"exception": "HTTPError"}
    cases = [
        ([{"no_effect": True}], "failed", "none"),
        ([{"http_status": 404}], "failed", "none"),
        ([{"http_status": 503, "retry_after": True}], "failed", "none"),
        ([{"rpc_code": -32602}], "failed", "none"),
        ([{"connection": "refused"}], "not_sent", "none"),
        ([{"is_error": True}], "errored", "failed"),
        ([raised, {"http_status": 404}], "errored", "failed"),
        ([raised, {"connection": "refused"}], "errored", "failed"),
        ([raised, {"http_status": 524}], None, "unknown"),
    ]
    life = start(perdure)
    go = life.begin({"name": "look", "effect": "read"})
    for wrong in ([{}], [{"status": 500}], [raised] * 33):
        assert life.request("finishStep", {"outcome": "errored", "saw": wrong}, go["step"]).status == 400
    life.finish(go)

    outcomes = [
        life.finish(life.begin({"name": f"tool{n}"}), "errored", result="no", saw=saw).get("outcome")
        for n, (saw, _, _) in enumerate(cases)
    ]

    assert outcomes == [case[1] for case in cases]
    assert [each["state"] for each in perdure.journal("work")["effects"]] == [case[2] for case in cases]
    life.exit(0)


def test_a_changed_form_of_a_step_that_failed_needs_approval(perdure):
    text = "perdure step pay -- sh -c 'echo pay >> calls; exit 1' $PERDURE_ATTEMPT"

    status = perdure.run(script(text), code=1)

    assert "may have acted before it failed" in status.interrupt["reason"]
    assert perdure.lines("calls") == ["pay"]


def test_a_patient_call_is_not_taken_for_one_that_is_yet_to_come(perdure):
    first = start(perdure, retries=1)
    first.finish(first.begin(PAY), result="paid")
    first.exit(1)
    second = Life(perdure, 2)
    new = {"name": "pay", "arguments": {"order": 18}, "patient": True}

    assert second.begin(new) == {"verdict": "later"}
    assert second.begin(PAY)["result"] == "paid"
    second.finish(second.begin(new))
    second.exit(0)

    assert perdure.ended()["state"] == "success"


def test_a_scripts_parallel_steps_may_come_in_another_order(perdure):
    text = """
pay() { perdure step pay -- sh -c 'echo $0 >> calls' "$1"; }
if [ "$PERDURE_ATTEMPT" = 2 ]; then pay new & sleep 0.2; fi
pay old; wait"""

    perdure.run(script(text + AGAIN))

    assert perdure.lines("calls") == ["old", "new"]
