"""`wait` holds a reply until its run is no longer driven."""

import contextlib
import signal
import socket

import pytest
from api import QUICK, Api
from dags import posted, posting, refund_dag


@pytest.fixture
def api(perdure, server):
    dags = {
        "quick": QUICK,
        "slow": {"tasks": {"pay": posting(server, "pay"), "then": {"value": "paid", "depends_on": "pay"}}},
        "refunds": refund_dag(server, {"approval": "always"}, on_interrupt="wait"),
    }
    return Api(perdure, dags)


def waiting_for(client, server, **inputs):
    """A connection whose run r1 is in the middle of its call, and what holds that call."""
    hold = server.tool("pay").hold_next()
    connection = client.connect().send(
        client.encode("startRun", dag="slow", run_id="r1", wait="1h", **inputs)
    )
    hold.wait()
    return connection, hold


def test_a_trigger_and_a_look_are_both_answered_at_the_end(api, server):
    trigger, hold = waiting_for(api.local, server)
    with trigger, api.local.connect().send(api.local.encode("getRun", "r1", wait="1h")) as look:
        assert api.local("getRun", "r1")["state"] == "running"
        assert not trigger.answered and not look.answered
        hold.release()
        started, seen = trigger.response(), look.response()

    assert (started.status, seen.status) == (201, 200)
    assert started.json == seen.json == api.local("getRun", "r1", wait="1h")
    assert (seen.json["state"], seen.json["tasks"][1]["output"]) == ("success", "paid")


def test_past_the_room_for_waits_they_are_answered_at_once_and_so_are_others(perdure, server):
    perdure.launcher = ["prlimit", "--nofile=512"]  # It leaves 20 TCP connections, of which 15 may wait.
    api = Api(perdure, {"slow": {"tasks": {"pay": posting(server, "pay")}}})
    client = api.caller("admin")
    trigger, hold = waiting_for(client, server)
    with trigger, contextlib.ExitStack() as streams:
        for _ in range(14):
            streams.enter_context(client.listen())

        assert client("getRun", "r1", wait="1h")["active"]
        assert client("listRuns")["runs"] and not trigger.answered
        hold.release()
        assert trigger.response().json["state"] == "success"


def test_a_question_for_a_person_ends_the_wait(api):
    status = api.local("startRun", dag="refunds", wait="1h")

    assert (status["state"], status["active"], len(status["interrupts"])) == ("waiting", False, 1)


def test_a_wait_that_passes_leaves_the_run_going_and_can_be_sent_again(api, server):
    hold = server.tool("pay").hold_next()
    request = {"dag": "slow", "run_id": "r1"}

    assert api.local("startRun", **request, wait="50ms")["active"]
    hold.release()
    assert api.local("startRun", **request, wait="1h")["state"] == "success"
    assert posted(server, "pay") == ["r1"]


def test_a_client_that_hangs_up_frees_its_connection_and_the_run_goes_on(api, server):
    connection, hold = waiting_for(api.caller("trigger"), server)
    with connection:
        connection.channel.shutdown(socket.SHUT_WR)
        assert connection.channel.recv(1) == b""
    hold.release()

    assert api.local("getRun", "r1", wait="1h")["state"] == "success"


def test_revoking_a_token_ends_its_waits(api, server):
    connection, hold = waiting_for(api.caller("trigger"), server)
    with connection:
        api.local("revokeToken", "trigger")
        assert connection.refusal().status == 401
    hold.release()


def test_a_daemon_that_stops_answers_with_the_run_unfinished(api, server):
    connection, hold = waiting_for(api.local, server)
    with connection:
        api.daemon.process.signal(signal.SIGTERM)
        api.daemon.wait_for("draining")
        hold.release()
        status = connection.response().json

    assert (status["active"], status["ended_at"]) == (False, None)


@pytest.mark.parametrize(("wait", "advice"), [("soon", "like 90s"), ("61m", "1h at most")])
def test_a_bad_wait_starts_nothing(api, wait, advice):
    assert advice in api.local.refusal(400, "startRun", dag="quick", wait=wait)["message"]
    assert api.local("listRuns")["runs"] == []
