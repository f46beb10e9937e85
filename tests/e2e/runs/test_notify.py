"""`notify` reaches real receivers at least once, whatever happens to the process."""

import json
import signal
import socket

import pytest
from api import Api, Client
from dags import REFUND, refund_dag
from prometheus_client.parser import text_string_to_metric_families
from replies import Reply
from waiting import eventually

DOWN = Reply("down for now", 503)


def asking(server, *notify):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait")
    return dag | {"notify": list(notify) or [{"on": "interrupt", "http": server.tool("chat").url}]}


def succeeding(**entry):
    return {"tasks": {"a": {"value": 1}}, "notify": [{"on": "run_success", **entry}]}


def metrics_of(client):
    families = text_string_to_metric_families(client.request("getMetrics").body.decode())
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if "notification" in sample.name and sample.value
    }


def test_a_foreground_run_delivers_before_it_exits(perdure, server):
    result = perdure.start_run(asking(server)).finish(3)

    [request] = server.tool("chat").requests
    assert request.method == "POST" and request.headers["Idempotency-Key"] == request.json["id"]
    assert request.json["interrupt"] == perdure.status().interrupt
    assert (request.json["item"], request.json["error"]) == (None, None)
    assert "notifications" not in result.json and "notification" not in result.err


def test_a_command_gets_the_event_and_its_text_stays_text(perdure):
    script = 'cat > event; printf %s "$PERDURE_IDEMPOTENCY_KEY" > key; printf %s "$TEXT" > text'
    dag = {
        "tasks": {"a": {"shell": "printf '$(touch ran)\\nsecond line' >&2; exit 1"}},
        "notify": [{"on": "task_failed", "shell": script, "env": {"TEXT": "{{ event.message }}"}}],
    }
    perdure.run(dag, code=1)

    event = json.loads(perdure.lines("event")[0])
    assert (perdure.lines("key"), perdure.lines("text")) == ([event["id"]], [event["message"]])
    assert event["message"].endswith("$(touch ran) second line")
    assert not (perdure.folder / "ran").exists()


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize("receiver", ["http", "command"])
def test_approving_the_instant_the_notification_arrives_resumes_once(perdure, server, served, receiver):
    def approve(request):
        Client(perdure.data)("approveInterrupt", request.json["interrupt"]["id"])

    server.tool("chat").next(approve)
    entries = {
        "http": {"http": server.tool("chat").url},
        "command": {
            "command": ["perdure", "approve", "{{ event.interrupt.id }}", "--data", str(perdure.data)]
        },
    }
    ends = {"on": "run_success", "http": server.tool("ends").url}
    dag = asking(server, {"on": "interrupt", **entries[receiver]}, ends)
    if served:
        daemon = perdure.serve({"refunds": dag})
        perdure.trigger("refunds", code=None)
        eventually(lambda: server.tool("ends").count, "the run's end to be told")
        daemon.stop()
    else:
        assert perdure.run(dag)["state"] == "success"

    assert server.model().turns == [1, 2, 3]
    assert server.tool("issue_refund").arguments == [REFUND[1]]
    assert server.tool("ends").count == 1
    assert "notifications" not in perdure.status()


@pytest.mark.parametrize("served", [False, True])
def test_one_that_a_kill_cut_off_is_sent_again_by_the_next_process(perdure, server, served):
    chat = server.tool("chat")
    held = chat.hold_next()
    process = perdure.start_run(asking(server))
    held.wait()
    process.signal(signal.SIGKILL)
    process.finish(None)
    assert perdure.status()["notifications"][0]["state"] == "pending"
    assert chat.count == 1  # A command that only reads sends nothing.

    if served:
        perdure.serve({})
        eventually(lambda: "notifications" not in perdure.status(), "the delivery")
    else:
        perdure.run({"tasks": {"a": {"value": 1}}}, run="other")

    assert chat.arguments == [chat.arguments[0]] * 2 and len(set(chat.keys)) == 1
    assert "notifications" not in perdure.status()


def test_a_daemon_retries_and_shows_the_failures(perdure, server):
    chat = server.tool("chat")
    chat.next(DOWN)
    held = chat.hold_next()
    api = Api(perdure, {"refunds": asking(server)})
    api.local("startRun", dag="refunds", run_id="r1")
    held.wait()

    [shown] = api.local("getRun", "r1")["notifications"]
    assert (shown["state"], shown["tries"], shown["error"]["type"]) == ("pending", 1, "HttpStatusError")
    assert "status 503: down for now" in perdure("status", "r1").out
    assert "status 503" in api.daemon.wait_for("notification", level="warning", id=shown["id"])["message"]
    failed = {("perdure_notification_tries_total", "failed"): 1}
    assert metrics_of(api.local) == failed | {("perdure_notifications_pending",): 1}

    held.release()
    delivered = failed | {("perdure_notification_tries_total", "delivered"): 1}
    eventually(lambda: metrics_of(api.local) == delivered, "the delivery")
    assert chat.keys == [shown["id"]] * 2


def test_a_foreground_command_leaves_a_refused_one_for_later_and_says_so(perdure, server):
    server.tool("chat").always(Reply("slow down", 429, {"Retry-After": "3000"}))
    result = perdure.start_run(succeeding(http=server.tool("chat").url)).finish(0)

    assert "warning: 1 notification left for later" in result.err and "status 429" in result.err
    assert "1 notification left for later" in perdure("resume", "r1").err
    assert server.tool("chat").count == 1


def test_a_try_under_way_gets_its_own_timeout_however_short_the_grace_period(perdure, server):
    server.tool("chat").hold_next()
    dag = succeeding(http=server.tool("chat").url, timeout="500ms")
    [left] = perdure.run(dag, "--grace", "200ms")["notifications"]
    assert (left["state"], left["error"]["type"]) == ("pending", "TimeoutError")


@pytest.mark.parametrize("answers", [False, True])
def test_a_daemon_that_is_stopped_lets_a_delivery_finish_until_the_second_signal(perdure, server, answers):
    held = server.tool("chat").hold_next()
    daemon = perdure.serve({"a": succeeding(http=server.tool("chat").url, timeout="1h")}, "--grace", "1h")
    perdure.trigger("a")
    held.wait()
    daemon.process.signal(signal.SIGTERM)
    daemon.wait_for("draining")
    if answers:
        held.release()
        daemon.process.finish()
    else:
        daemon.stop()

    assert len(perdure.status().get("notifications", [])) == (0 if answers else 1)


def test_a_body_that_cannot_be_rendered_gives_way_to_the_plain_event(perdure, server):
    http = {"url": server.tool("chat").url, "body": {"text": "{{ event.interrupt.id }}"}}
    result = perdure.start_run(succeeding(http=http)).finish(0)

    assert [event["type"] for event in server.tool("chat").arguments] == ["run_success"]
    assert "is sent with the plain event as its body: notify[0]" in result.err
    [shown] = perdure.status()["notifications"]
    assert (shown["state"], shown["template_error"]["type"]) == ("delivered", "ExpressionError")


def test_secrets_are_filled_in_as_it_leaves_and_are_never_kept(perdure, server):
    chat = server.tool("chat")
    chat.next(lambda request: Reply(f"no such hook {server.url}{request.path}", 404))
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        env = {
            "HOOK": f"{chat.url}?key=s3cr3t-of-the-hook",
            "DEAD": f"http://127.0.0.1:{refusing.getsockname()[1]}/s3cr3t-of-the-dead",
        }
        dag = succeeding(http="{{ secrets.HOOK }}")
        dag["notify"].append({"on": "run_success", "http": "{{ secrets.DEAD }}"})
        result = perdure.start_run(dag, env=env).finish(0)

    assert chat.requests[0].path.endswith("s3cr3t-of-the-hook")
    assert [each["error"]["type"] for each in result.json["notifications"]] == [
        "HttpStatusError",
        "ConnectionError",
    ]
    assert "s3cr3t" not in result.out + result.err
    assert not any(b"s3cr3t" in file.read_bytes() for file in perdure.data.rglob("*") if file.is_file())


def test_one_whose_secret_is_missing_waits_for_a_process_that_has_it(perdure, server):
    [left] = perdure.run(succeeding(http="{{ secrets.HOOK }}"))["notifications"]
    assert left["error"]["type"] == "MissingSecretError"
    perdure.serve({}, env={"HOOK": server.tool("chat").url})
    assert eventually(lambda: server.tool("chat").keys, "the delivery") == [left["id"]]
