"""Daemons that share PostgreSQL behave as one, whichever of them is asked."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from api import QUICK, Client
from cluster import NO_RUNS, SHORT_LEASE, task_of
from dags import posted, posting, refund_dag
from postgres import sql
from replies import Reply
from waiting import eventually

WHERE = {"shell": "echo $MACHINE"}


def test_a_run_is_triggered_on_one_daemon_approved_on_a_second_and_finished_on_a_third(
    cluster, perdure, server
):
    dag = refund_dag(server, {"approval": "always"}, on_interrupt="wait", depends_on="first")
    dag["tasks"] |= {"first": WHERE, "last": WHERE | {"depends_on": "settle"}}
    cluster.write(refunds=dag)
    a = cluster.start("a")
    question = a.api.finish("refunds", "r1").interrupt
    a.daemon.stop()
    b, c = cluster.start("b", *NO_RUNS), cluster.start("c")

    b.api("approveInterrupt", question["id"], arguments={"order": "17", "amount": 5})

    status = b.api("getRun", "r1", wait="1m")
    assert status["state"] == "success"
    assert [task_of(status, name)["output"] for name in ("first", "last")] == ["a", "c"]
    assert server.model().turns == [1, 2, 3] and server.tool("lookup_order").count == 1
    assert server.tool("issue_refund").arguments == [{"order": "17", "amount": 5}]
    assert c.api("getJournal", "r1", "settle") == perdure.journal("settle") and perdure.json("verify")["ok"]


def test_a_daemon_takes_runs_up_to_its_capacity_and_the_rest_wait_for_any(cluster, perdure, server):
    holds = [server.tool("work").hold_next() for _ in range(5)]
    cluster.write(job={"tasks": {"work": posting(server, "work"), "where": WHERE}})
    a = cluster.start("a", "--capacity", "2")
    for number in range(5):
        a.api("startRun", dag="job", run_id=f"r{number}")
    holds[1].wait()
    assert "--capacity" in perdure.status("r2")["reason"] and server.tool("work").count == 2

    cluster.start("b", "--capacity", "2")
    holds[3].wait()

    assert perdure.runs("--state", "queued") == {"r4": "queued"}
    for hold in holds:
        hold.release()
    assert [a.api.ended(f"r{number}").task("where")["output"] for number in range(4)] == [*"aabb"]
    assert a.api.ended("r4")["state"] == "success"


def test_changes_reach_the_owner_under_the_callers_name(cluster, server):
    hold = server.tool("work").hold_next()
    tasks = {"work": posting(server, "work"), "then": posting(server, "then", depends_on="work")}
    cluster.write(job={"tasks": tasks})
    a, b = cluster.start("a"), cluster.start("b", *NO_RUNS, "--listen", "127.0.0.1:0")
    admin = Client(b.daemon.url, a.api("createToken", name="ana", role="admin")["token"])
    a.api("startRun", dag="job", run_id="r1")
    hold.wait()

    assert admin("clearRun", "r1", dry_run=True) == a.api("clearRun", "r1", dry_run=True)
    assert admin.refusal(404, "markTask", "r1", "nothing", state="failed")["type"] == "NotFoundError"
    assert "waits for its running tasks" in admin("cancelRun", "r1")["reason"]
    hold.release()

    assert admin.ended("r1")["state"] == "cancelled" and server.tool("then").count == 0
    assert b'"actor":"ana"' in admin.request("exportRun", "r1").body
    admin("retryRun", "r1")
    assert admin.ended("r1")["state"] == "success"
    assert (server.tool("work").count, server.tool("then").count) == (1, 1)
    assert sql(cluster.url, "SELECT count(*) FROM perdure.messages") == "0"


def test_of_answers_at_three_daemons_one_wins_and_of_triggers_one_starts(cluster, server):
    cluster.write(refunds=refund_dag(server, {"approval": "always"}, on_interrupt="wait"))
    machines = cluster.start_three()

    def at_once(name, *ids, **inputs):
        with ThreadPoolExecutor() as threads:
            return sorted(threads.map(lambda each: each.api.request(name, *ids, **inputs).status, machines))

    for number in range(5):
        assert at_once("startRun", dag="refunds", run_id=f"r{number}") == [200, 200, 201]
        question = machines[0].api.ended(f"r{number}").interrupt["id"]
        assert at_once("approveInterrupt", question) == [200, 409, 409]
        assert machines[1].api("getRun", f"r{number}", wait="1m")["state"] == "success"

    assert (server.tool("issue_refund").count, server.model().count) == (5, 15)


def test_events_and_logs_come_from_a_daemon_that_does_not_have_the_run(cluster, perdure, server):
    dag = refund_dag(server)
    dag["tasks"]["talk"] = {"depends_on": "settle", "shell": "echo said by $MACHINE >&2"}
    cluster.write(refunds=dag)
    a, b = cluster.start("a"), cluster.start("b", *NO_RUNS)
    with a.api.listen() as here, b.api.listen() as there, b.api.listen(run="r1", task="talk") as talk:
        a.api("startRun", dag="refunds", run_id="r1")

        events = there.until(type="run", state="success")
        assert events == here.until(type="run", state="success")
        assert {"run", "task", "step"} <= {event["type"] for event in events}
        assert "said by a" in talk.until(type="output")[-1]["message"]
    assert b.api("getLogs", "r1", "talk") == a.api("getLogs", "r1", "talk")
    assert "said by a" in perdure("logs", "r1", "talk").out


def test_each_tick_fires_once_while_the_daemons_stop_one_by_one(cluster, perdure, server):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=20)
    calendar = {"schedule": "every 1s", "catchup": True, "start_date": f"{start:%FT%TZ}"}
    cluster.write(beat=calendar | {"tasks": {"tick": posting(server, "tick", effect="once")}})
    a, b, c = cluster.start_three()
    for machine in (a, b):
        goal = max(20, server.tool("tick").count) + 2
        eventually(lambda goal=goal: server.tool("tick").count >= goal, "more ticks")
        machine.daemon.stop()
    c.daemon.wait_for("leading")
    eventually(lambda: server.tool("tick").count >= goal + 2, "more ticks")

    perdure("pause", "beat")

    eventually(lambda: c.api("getDag", "beat")["next_tick"] is None, "the pause to arrive")
    eventually(lambda: set(perdure.runs().values()) == {"success"}, "the runs to end")
    ticks = [f"beat@{start + timedelta(seconds=n):%FT%TZ}" for n in range(len(perdure.runs()))]
    assert sorted(posted(server, "tick")) == ticks


class Crowd:
    """A tool that notes how many calls were under way at once."""

    def __init__(self):
        self.now = self.most = 0
        self._lock = threading.Lock()

    def __call__(self, _):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.05)
        with self._lock:
            self.now -= 1
        return Reply("done")


def test_pools_and_a_dags_bounds_count_across_daemons(cluster, server):
    crowds = {name: Crowd() for name in ("pooled", "runs", "tasks")}
    for name, crowd in crowds.items():
        server.tool(name).always(crowd)
    cluster.write(
        pooled={"tasks": {"work": posting(server, "pooled", pool="bank")}},
        runs={"max_active_runs": 2, "tasks": {"work": posting(server, "runs")}},
        tasks={"max_active_tasks": 2, "tasks": {"work": posting(server, "tasks")}},
    )
    machines = cluster.start_three()
    machines[0].api("sizePool", "bank", size=2)
    holds = [server.tool(name).hold_next() for name in crowds for _ in range(2)]

    runs = [each.api("startRun", dag=dag)["run_id"] for dag in crowds for each in machines * 4]

    for hold in holds:
        hold.wait()
    for machine in machines:
        use = [{"name": "bank", "size": 2, "running": 2, "queued": 10}]
        eventually(lambda api=machine.api, use=use: api("listPools")["pools"] == use, "the pool's figures")
        reasons = [task_of(machine.api("getRun", run), "work")["reason"] for run in runs[11::12]]
        assert [
            "pool bank" in reasons[0],
            "max_active_runs" in reasons[1],
            "max_active_tasks" in reasons[2],
        ] == [True] * 3
    assert [server.tool(name).count for name in crowds] == [2, 2, 2]
    for hold in holds:
        hold.release()
    assert {machines[0].api.ended(run)["state"] for run in runs} == {"success"}
    assert max(crowd.most for crowd in crowds.values()) == 2
    eventually(lambda: sql(cluster.url, "SELECT count(*) FROM perdure.slots") == "0", "the slots to go")


def test_runs_on_three_daemons_act_once_for_a_key(cluster, server):
    cluster.write(refunds=refund_dag(server, {"key": "{{ args.order }}"}))
    machines = cluster.start_three()
    hold = server.tool("issue_refund").hold_next()
    runs = [machine.api("startRun", dag="refunds")["run_id"] for machine in machines * 3]
    hold.wait()
    eventually(lambda: server.model().turns.count(2) == 9, "every agent to ask for the refund")

    hold.release()

    assert {machines[0].api.ended(run)["state"] for run in runs} == {"success"}
    assert server.tool("issue_refund").count == 1


def test_a_token_is_good_at_every_daemon_until_one_revokes_it(cluster):
    cluster.write(quick=QUICK)
    a, b = cluster.start("a"), cluster.start("b", "--listen", "127.0.0.1:0")
    viewer = Client(b.daemon.url, a.api("createToken", name="ana", role="viewer")["token"])
    b.api.refusal(409, "createToken", name="ana", role="admin")
    viewer.refusal(403, "startRun", dag="quick")

    with viewer.listen() as events:
        a.api("revokeToken", "ana")

        viewer.refusal(401, "listRuns")
        assert list(events) == []


def test_one_daemon_sends_the_notifications_of_all(cluster, server):
    hook = {"on": "run_success", "http": {"url": server.tool("hook").url, "body": {"what": "{{ run.id }}"}}}
    cluster.write(quick=QUICK | {"notify": [hook]})
    machines = cluster.start_three()
    runs = [machine.api("startRun", dag="quick")["run_id"] for machine in machines * 3]
    eventually(lambda: server.tool("hook").count == 9, "the notifications")
    machines[0].daemon.stop()

    runs += [machine.api("startRun", dag="quick")["run_id"] for machine in machines[1:]]

    eventually(lambda: server.tool("hook").count == 11, "the notifications")
    assert Counter(posted(server, "hook")) == dict.fromkeys(runs, 1)


def test_a_command_hands_its_run_to_a_daemon_and_without_one_carries_it_on(cluster, perdure):
    perdure.env["MACHINE"] = "laptop"
    dag = {"tasks": {"where": WHERE}}
    assert perdure.run(dag).task("where")["output"] == "laptop"

    cluster.start("a")

    assert perdure.run(dag, run="r2").task("where")["output"] == "a"
    assert not (perdure.data / "store").exists() and not (perdure.folder / "a/store").exists()


def test_a_signal_ends_a_commands_wait_and_not_the_daemons_run(cluster, perdure, server):
    hold = server.tool("work").hold_next()
    a = cluster.start("a")
    command = perdure.start_run({"tasks": {"work": posting(server, "work")}})
    hold.wait()

    command.signal(signal.SIGINT)

    result = command.finish(1)
    assert "perdure cancel r1" in result.json["error"]["message"] and "Stopping" not in result.err
    hold.release()
    assert a.api.ended("r1")["state"] == "success"


def test_a_command_stops_waiting_for_its_queued_run_when_the_last_daemon_goes(cluster, perdure):
    a = cluster.start("a", *NO_RUNS)
    command = perdure.start_run(QUICK)
    eventually(lambda: a.api("listRuns")["runs"], "the run")

    a.daemon.stop()

    assert "perdure resume r1" in task_of(command.finish(1).json, "greet")["reason"]


def test_a_command_goes_through_the_daemon_of_its_folder_which_knows_the_secrets(cluster, perdure):
    perdure.write("PAY=hunter2-is-secret", "env")
    cluster.write(quick=QUICK | {"params": {"note": None}})
    cluster.start(".perdure", "--env-file", "env")

    assert perdure.trigger("quick", "--param", "note=hunter2-is-secret")["params"] == {
        "note": "***[masked:PAY]"
    }


def test_only_the_leaders_folder_says_what_is_purged(cluster, perdure):
    def retention():
        return int(
            sql(
                cluster.url,
                "SELECT encode(value, 'escape') FROM perdure.cells WHERE name = 'retention/quick'",
            )
        )

    cluster.write(quick=QUICK | {"retention": "365d"})
    perdure.write(QUICK | {"retention": "1d"}, "other/quick.json")
    a = cluster.start("a")
    other = perdure.start("serve", "--dags", "other", "--data", "b")
    other.wait_for("ready")
    assert retention() == 365 * 86_400_000_000

    a.daemon.stop()

    eventually(lambda: retention() == 86_400_000_000, "the new leader's retention")


def test_a_daemon_says_when_the_leader_lacks_a_scheduled_dag(cluster, perdure):
    cluster.write(beat=QUICK | {"schedule": "every 1s"})
    (perdure.folder / "empty").mkdir()
    perdure.start("serve", "--dags", "empty", "--data", "a").wait_for("leading")

    b = cluster.start("b", *SHORT_LEASE)

    assert "the same DAG folder" in b.daemon.wait_for("tick", level="error")["message"]
