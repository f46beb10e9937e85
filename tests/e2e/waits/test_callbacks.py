"""A tool with a request and a `wait_for` sends once, and a later signal is its result."""

import pytest
from dags import agent_dag
from postgres import on_both_stores
from replies import Reply, asks, says
from waits import follow, idle, kill_and_serve, save, short_lease

pytestmark = on_both_stores


def refund_dag(server, **wait):
    server.model().script(asks(("refund", {"order": "17"})), says("Refunded."))
    return agent_dag(
        server, {"refund": {"wait_for": {"signal": "refunded", "key": "{{ args.order }}", **wait}}}
    )


def confirm(perdure, payload="done", *flags, code=0):
    return perdure.json("signal", "refunded", "17", "--payload", payload, *flags, code=code)


def told(server):
    return server.model().requests[-1].results


def test_a_signal_from_before_the_request_is_not_its_result(perdure, server):
    save(perdure, False, refunds=refund_dag(server))
    confirm(perdure, "stale")
    assert follow(perdure, "refunds", code=3).task("settle")["waits"][0]["kind"] == "callback"

    assert confirm(perdure, "fresh")["state"] == "success"

    assert (told(server), server.tool("refund").count) == (['"fresh"'], 1)
    assert [signal["payload"] for signal in perdure.json("signals")] == ["stale"]


def test_a_signal_that_overtakes_the_reply_counts(perdure, server):
    save(perdure, True, refunds=refund_dag(server))
    request = server.tool("refund").hold_next()
    perdure.trigger("refunds")
    request.wait()

    assert confirm(perdure, "quick")["state"] == "kept"
    request.release()

    assert (perdure.ended()["state"], told(server)) == ("success", ['"quick"'])


@pytest.mark.parametrize("again", ["clear", "cancel and retry"])
def test_it_is_not_sent_again_when_its_task_starts_anew(perdure, server, again):
    save(perdure, False, refunds=refund_dag(server))
    follow(perdure, "refunds", code=3)
    if again == "clear":
        perdure("clear", "r1", "settle", "--from-step", "1", code=3)
    else:
        perdure("cancel", "r1")
        perdure("retry", "r1", code=3)

    assert confirm(perdure)["state"] == "success"
    assert server.tool("refund").count == 1


def test_its_timeout_is_an_unknown_outcome(perdure, server):
    save(perdure, True, refunds=refund_dag(server, timeout="200ms"))
    perdure.trigger("refunds")

    stopped = perdure.ended()

    assert stopped.error("settle")["type"] == "ToolOutcomeUnknownError"
    assert "no signal refunded" in stopped.interrupt["reason"]
    perdure("retry", "r1", "--wait", code=1)
    perdure("resolve", stopped.interrupt["id"], "--ran", "--output", "by phone", "--wait")
    assert (told(server), server.tool("refund").count) == (["by phone"], 1)


def test_a_second_request_does_not_take_the_first_ones_late_signal(perdure, server):
    save(perdure, True, refunds=refund_dag(server, timeout="1s"))
    perdure.trigger("refunds")
    asked = perdure.ended().interrupt["id"]
    confirm(perdure, "first declined")
    request = server.tool("refund").hold_next()
    perdure("resolve", asked, "--not-ran")
    request.wait()

    confirm(perdure, "second paid")
    request.release()

    assert (perdure.ended()["state"], told(server)) == ("success", ['"second paid"'])


def test_its_signal_settles_a_request_that_a_kill_cut_off(perdure, server):
    daemon = perdure.serve({"refunds": refund_dag(server)}, *short_lease(perdure))
    request = server.tool("refund").hold_next()
    perdure.trigger("refunds")
    request.wait()
    kill_and_serve(perdure, daemon)
    assert perdure.ended().interrupt["kind"] == "outcome_unknown"

    done = confirm(perdure, "done", "--wait")

    assert (done["state"], done["interrupts"]) == ("success", [])
    assert (told(server), server.tool("refund").count) == (['"done"'], 1)


def test_a_refused_request_waits_for_nothing(perdure, server):
    save(perdure, False, refunds=refund_dag(server))
    server.tool("refund").next(Reply(status=400))
    follow(perdure, "refunds")
    assert "tool_failed" in told(server)[0]


def test_a_task_can_be_a_callback_too(perdure, server):
    ask = {"http": server.tool("export").url, "wait_for": {"signal": "refunded", "key": "17"}}
    save(perdure, True, job={"tasks": {"export": ask}})
    perdure.trigger("job")
    idle(perdure)

    assert confirm(perdure, '{"rows": 3}', "--wait").task("export")["output"] == {"rows": 3}

    assert perdure.json("clear", "r1", "--wait").task("export")["output"] == {"rows": 3}
    assert server.tool("export").count == 1
