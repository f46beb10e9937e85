"""A killed daemon loses nothing that it accepted, and does nothing twice."""

import contextlib
import http.client
import itertools
import json
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from dags import posted, posting
from replies import Reply
from waiting import PATIENCE, eventually

LISTEN = ("--listen", "127.0.0.1:0")


def post(url, token, path, body):
    """The status of the reply. A command would not do, as it takes the store when the daemon dies."""
    link = http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)
    with contextlib.closing(link):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        link.request("POST", f"/api/v1/{path}", json.dumps(body), headers)
        return link.getresponse().status


def live_and_die(perdure, server, token, last_call):
    """Two clients trigger runs, and the daemon is killed with that call in flight. Returns the accepted ids."""
    calls, triggering, accepted = itertools.count(1), threading.Event(), []

    def pay(_):
        triggering.wait(PATIENCE)
        if next(calls) == last_call:
            daemon.process.signal(signal.SIGKILL)
        return Reply("paid")

    def client(name):
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            for run in (f"{name}{last_call}-{number}" for number in range(last_call)):
                assert post(url, token, "runs", {"dag": "manual", "run_id": run}) == 201
                accepted.append(run)
                triggering.set()

    server.tool("pay").always(pay)
    daemon = perdure.serve({}, *LISTEN)
    url = daemon.url
    with ThreadPoolExecutor() as clients:
        list(clients.map(client, "ab"))
    daemon.process.finish(-signal.SIGKILL)
    server.settle()
    return accepted


def test_sigkill_under_load_loses_and_doubles_no_tick_trigger_or_payment(perdure, server):
    now = datetime.now(UTC)
    ticks = [f"{now + timedelta(seconds=offset):%Y-%m-%dT%H:%M:%SZ}" for offset in range(-200, 3)]
    tasks = {"pay": posting(server, "pay", effect="once"), "then": {"depends_on": "pay", "value": 1}}
    calendar = {"schedule": "every 1s", "catchup": True, "start_date": ticks[0], "end_date": ticks[-1]}
    perdure.write(calendar | {"tasks": tasks}, "dags/beat.json")
    perdure.write({"tasks": tasks}, "dags/manual.json")
    token = perdure.json("token", "create", "load", "--role", "admin")["token"]

    accepted = [run for call in (3, 20, 35, 50, 27) for run in live_and_die(perdure, server, token, call)]

    server.tool("pay").always(Reply("paid"))
    url = perdure.serve({}, *LISTEN).url
    perdure.ended(f"beat@{ticks[-1]}")
    eventually(lambda: not perdure.runs("--state", "queued,running"), "the runs to end")
    paid, unknown = set(posted(server, "pay")), perdure.json("inbox", "--limit", "1000")
    assert len(unknown) >= 5
    for call in unknown:
        outcome = "ran" if call["run_id"] in paid else "not_ran"
        assert post(url, token, f"interrupts/{call['id']}/resolve", {"outcome": outcome}) == 200
    eventually(lambda: set(perdure.runs().values()) == {"success"}, "every run to succeed")

    assert sorted(perdure.runs("--dag", "beat")) == [f"beat@{tick}" for tick in ticks]
    assert accepted and set(accepted) <= set(perdure.runs("--dag", "manual"))
    assert Counter(posted(server, "pay")) == dict.fromkeys(perdure.runs(), 1)


def test_a_restart_keeps_the_timers_of_retries(perdure, server):
    server.tool("late").always(Reply("down", 503))
    server.tool("soon").next(Reply("down", 503))
    tasks = {
        "late": posting(server, "late", retries=1, retry_delay="1h"),
        "soon": posting(server, "soon", retries=1, retry_delay="1s"),
    }
    daemon = perdure.serve({"job": {"tasks": tasks}})
    perdure.trigger("job")
    daemon.wait_for("task", 2, state="up_for_retry")
    before = perdure.status().task("late")

    daemon.process.kill()
    perdure.serve({})

    perdure.wait_until("soon", "success")
    assert before["reason"].startswith("retries at ") and perdure.status().task("late") == before
    assert server.tool("late").count == 1


def test_a_restart_keeps_pool_sizes_and_the_order_of_queued_runs(perdure, server):
    dag = {"max_active_runs": 1, "tasks": {"work": posting(server, "work", pool="shut")}}
    daemon = perdure.serve({"job": dag})
    perdure("pool", "shut", "0")
    for run in ("c", "a", "b"):
        perdure.trigger("job", run=run)

    daemon.process.kill()
    daemon = perdure.serve({})

    assert "pool shut" in perdure.status("c").task("work")["reason"]
    perdure("pool", "shut", "5")
    daemon.wait_for("run", 3, state="success")
    assert posted(server, "work") == ["c", "a", "b"]
