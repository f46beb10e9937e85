"""What becomes of a daemon's runs when it stops, dies, stalls, or loses its way to PostgreSQL."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import QUICK, Client
from cluster import NO_RUNS, SHORT_LEASE
from dags import posted, posting, refund_dag
from loopback import tls_server
from postgres import Cable, sql, transaction
from processes import is_alive
from waiting import SANITIZED, eventually

IN_THIS_DATABASE = " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"


@pytest.fixture
def cable(cluster):
    with Cable(cluster.url) as laid:
        yield laid


def test_after_sigterm_another_goes_on_without_waiting_for_the_lease(cluster, server):
    cluster.write(refunds=refund_dag(server))
    hold = server.tool("issue_refund").hold_next()
    a = cluster.start("a", "--lease", "1h", "--listen", "127.0.0.1:0")
    a.api("startRun", dag="refunds", run_id="r1")
    hold.wait()
    b = cluster.start("b")

    with ThreadPoolExecutor() as threads:
        stopped = threads.submit(a.daemon.stop)
        eventually(lambda: a.api("getHealth")["status"] == "draining", "the daemon to drain")
        Client(a.daemon.url).refusal(503, "getHealth")
        hold.release()
        stopped.result()

    assert b.api.ended("r1")["state"] == "success"
    b.daemon.wait_for("run", state="success")
    assert server.model().turns == [1, 2, 3] and server.tool("issue_refund").count == 1


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=lambda end: end.name)
@pytest.mark.parametrize("capacity", ["1", "9"])
def test_a_run_that_changes_hands_keeps_its_place_under_max_active_runs(cluster, server, end, capacity):
    tasks = {
        "one": posting(server, "work", "{{ run.id }} one", retries=1, retry_delay=0),
        "two": posting(server, "work", "{{ run.id }} two", depends_on="one"),
    }
    cluster.write(job={"max_active_runs": 1, "tasks": tasks})
    hold = server.tool("work").hold_next()
    a, b = cluster.start("a", *SHORT_LEASE), cluster.start("b", "--capacity", capacity)
    a.api("startRun", dag="job", run_id="r1")
    hold.wait()
    b.api("startRun", dag="job", run_id="r2")

    a.daemon.process.signal(end)
    if end == signal.SIGTERM:
        a.daemon.wait_for("draining")
    hold.release()

    assert b.api.ended("r2")["state"] == "success"
    assert list(dict.fromkeys(posted(server, "work"))) == ["r1 one", "r1 two", "r2 one", "r2 two"]


def test_a_run_keeps_its_place_when_its_owner_goes_while_another_asks_for_one(cluster, server):
    tasks = {
        "one": posting(server, "work", "{{ run.id }} one", retries=1, retry_delay=0),
        "two": posting(server, "work", "{{ run.id }} two", depends_on="one"),
    }
    cluster.write(job={"max_active_runs": 1, "tasks": tasks})
    hold = server.tool("work").hold_next()
    a, b = cluster.start("a", "--lease", "1h"), cluster.start("b")
    a.api("startRun", dag="job", run_id="r1")
    hold.wait()
    owner = sql(cluster.url, "SELECT member FROM perdure.holds WHERE name = 'run/r1'")

    # The request for a slot stops at this lock, after it has seen that r1 has one.
    with transaction(
        cluster.url, "SELECT pg_advisory_xact_lock(1885696612, hashtext(encode('runs/job', 'hex')))"
    ):
        b.api("startRun", dag="job", run_id="r2")
        blocked = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        eventually(lambda: sql(cluster.url, blocked + IN_THIS_DATABASE) != "0", "the request for a slot")
        a.daemon.process.signal(signal.SIGKILL)
        sql(cluster.url, f"DELETE FROM perdure.slots WHERE member = {owner}")
    # The rest of the owner goes later, as when nobody has yet taken its run on.
    refused = "SELECT count(*) FROM perdure.slots WHERE gate = 'runs/job' AND rank IS NOT NULL"
    eventually(lambda: sql(cluster.url, refused) != "0" or server.tool("work").count > 1, "its answer")
    sql(cluster.url, f"SELECT perdure.remove_member({owner})")
    hold.release()

    assert b.api.ended("r2")["state"] == "success"
    assert list(dict.fromkeys(posted(server, "work"))) == ["r1 one", "r1 two", "r2 one", "r2 two"]


def test_a_run_that_one_daemon_cannot_read_waits_for_one_that_can(cluster):
    cluster.write(quick=QUICK)
    front = cluster.start("front", *NO_RUNS)
    for run in ("later", "plain"):
        front.api("startRun", dag="quick", run_id=run)
    sql(cluster.url, "UPDATE perdure.records SET version = 3 WHERE run = 'later'")
    assert cluster.start("old").daemon.wait_for("run", level="error")["run_id"] == "later"
    assert front.api.ended("plain")["state"] == "success"
    sql(cluster.url, "UPDATE perdure.records SET version = 2")

    cluster.start("new")

    assert front.api.ended("later")["state"] == "success"


def test_a_daemon_that_stops_answers_the_requests_that_it_had_passed_on(cluster, server):
    cluster.write(job={"tasks": {"work": posting(server, "work")}})
    hold = server.tool("work").hold_next()
    a, b = cluster.start("a", "--lease", "1h"), cluster.start("b")
    a.api("startRun", dag="job", run_id="r1")
    hold.wait()
    a.freeze()
    with b.api.connect() as again, b.api.connect() as clear:
        again.send(b.api.encode("startRun", dag="job", run_id="r1"))
        clear.send(b.api.encode("clearRun", "r1"))
        eventually(lambda: sql(cluster.url, "SELECT count(*) FROM perdure.messages") == "2", "the mail")

        b.daemon.process.signal(signal.SIGTERM)

        assert (
            again.refusal().status == 503 and "may have been carried out" in clear.refusal().error["message"]
        )


@pytest.mark.parametrize("attempt", range(3))
def test_sigterm_is_not_lost_with_the_lease(cluster, attempt):
    cluster.start("b")
    a = cluster.start("a", *SHORT_LEASE)
    member = cluster.member_of(a)
    a.freeze()
    cluster.wait_until_gone(member)

    a.thaw()
    a.daemon.process.signal(signal.SIGTERM)

    assert a.daemon.process.finish(None).code in (0, 1, -signal.SIGTERM)


def test_the_default_lease_leaves_five_of_twenty_seconds_for_the_takeover(cluster):
    cluster.start("a")

    left = sql(cluster.url, "SELECT extract(epoch FROM expires_at - clock_timestamp()) FROM perdure.members")

    assert 0 < float(left) <= 15


def test_a_killed_daemons_run_replays_elsewhere_under_a_higher_epoch(cluster, perdure, server):
    cluster.write(refunds=refund_dag(server))
    hold = server.model().hold_turn(3)
    a = cluster.start("a", *SHORT_LEASE)
    a.api("startRun", dag="refunds", run_id="r1")
    hold.wait()
    b = cluster.start("b")

    a.daemon.process.kill()

    assert b.api("getRun", "r1", wait="1m")["state"] == "success"
    assert server.model().turns == [1, 2, 3, 3] and server.tool("issue_refund").count == 1
    epochs = [json.loads(line)["epoch"] for line in perdure("export", "r1").out.splitlines()[1:]]
    assert epochs == sorted(epochs) and epochs[0] < epochs[-1]


def test_a_change_that_waits_in_the_mailbox_of_a_dead_owner_is_made_by_the_next(cluster, server):
    cluster.write(job={"tasks": {"wait": posting(server, "wait", retries=1, retry_delay="1h")}})
    hold = server.tool("wait").hold_next()
    a = cluster.start("a", *SHORT_LEASE)
    a.api("startRun", dag="job", run_id="r1")
    hold.wait()
    b = cluster.start("b", *NO_RUNS)
    a.daemon.process.kill()

    b.api("cancelRun", "r1")

    assert b.api.ended("r1")["state"] == "cancelled"


@pytest.mark.parametrize("asks_again", [False, True])
def test_mail_outlives_its_sender_and_is_carried_out_once(cluster, server, asks_again):
    cluster.write(
        job={
            "tasks": {
                "pay": posting(server, "pay", effect="once"),
                "wait": posting(server, "wait", depends_on="pay"),
            }
        }
    )
    hold = server.tool("wait").hold_next()
    owner = cluster.start("owner", "--lease", "1h")
    owner.api("startRun", dag="job", run_id="r1")
    hold.wait()
    senders = [cluster.start(name, *NO_RUNS) for name in "ab"[: 1 + asks_again]]
    owner.freeze()
    for count, sender in enumerate(senders, 1):
        member = cluster.member_of(sender)
        with sender.api.connect() as clear:
            clear.send(sender.api.encode("clearRun", "r1", task="pay", repeat_effects=True))
            eventually(
                lambda mail=str(count): sql(cluster.url, "SELECT count(*) FROM perdure.messages") == mail,
                "the mail",
            )
            sender.daemon.stop()
        cluster.wait_until_gone(member)

    owner.thaw()

    eventually(
        lambda: sql(cluster.url, "SELECT count(*) FROM perdure.messages") == "0", "the mail to be taken"
    )
    hold.release()
    assert owner.api.ended("r1")["state"] == "success"
    told = [entry["message"] for entry in owner.api("getLogs", "r1", "pay")["entries"]]
    assert sum(message.startswith("reopened") for message in told) == 1 and server.tool("pay").count == 2


def test_a_frozen_daemon_that_wakes_writes_nothing_starts_nothing_and_joins_again(cluster, perdure, server):
    cluster.write(refunds=refund_dag(server))
    hold = server.model().hold_turn(2)
    a = cluster.start("a", *SHORT_LEASE)
    a.api("startRun", dag="refunds", run_id="r1")
    hold.wait()
    b = cluster.start("b")
    a.freeze()
    hold.release()  # The answer that asks for the refund lies in its socket.
    assert b.api.ended("r1")["state"] == "success"
    head = perdure.json("verify", "r1")["head"]

    a.thaw()

    assert "lease" in a.daemon.wait_for("lease_lost")["message"]
    a.daemon.wait_for("ready", 2)
    assert server.tool("issue_refund").count == 1 and perdure.json("verify", "r1")["head"] == head
    b.daemon.stop()
    assert a.api.finish("refunds", "r2")["state"] == "success"


def test_a_call_that_was_still_connecting_does_not_leave_when_its_daemon_wakes(cluster, perdure):
    perdure.env["SSL_CERT_FILE"] = str(perdure.folder / "cert.pem")
    with tls_server(perdure.folder) as server:
        cluster.write(job={"tasks": {"pay": posting(server, "pay", effect="once")}})
        a, b = cluster.start("a", *SHORT_LEASE), cluster.start("b", *NO_RUNS)
        member = cluster.member_of(a)
        server.socket.context.sni_callback = lambda *_: a.freeze()
        with a.api.connect() as connection:
            connection.send(a.api.encode("startRun", dag="job", run_id="r1"))
            cluster.wait_until_gone(member)
        server.socket.context.sni_callback = None

        a.thaw()

        a.daemon.wait_for("ready", 2)
        assert b.api.ended("r1").interrupt["kind"] == "outcome_unknown"
        assert b.api.finish("job", "r2")["state"] == "success" and posted(server, "pay") == ["r2"]


@pytest.mark.parametrize("connections", ["hang", "break and cannot be made again"])
def test_a_daemon_that_is_cut_off_ends_its_children_before_another_takes_over(
    cluster, perdure, cable, connections
):
    script = """if [ $MACHINE = a ]; then echo $$ > pid; exec sleep 600; fi
                if grep -qs 'State:.[RSD]' /proc/$(cat pid)/status; then echo beside it; else echo alone; fi"""
    cluster.write(job={"tasks": {"work": {"shell": script, "retries": 1, "retry_delay": 0}}})
    a = cluster.start("a", *SHORT_LEASE, url=cable.url + "?connect_timeout=40")
    a.api("startRun", dag="job", run_id="r1")
    (child,) = perdure.children("dags/pid", 1)
    b = cluster.start("b")

    cable.cut(hangs_up=connections != "hang")

    assert b.api.ended("r1").task("work")["output"] == "alone" and not is_alive(child)
    a.daemon.wait_for("lease_lost")
    cable.mend()
    a.daemon.wait_for("ready", 2)
    assert a.api("verify")["ok"]


def test_not_ran_is_held_for_as_long_as_the_old_owners_call_may_arrive(cluster, perdure, server):
    timeout = "20s" if SANITIZED else "5s"
    tasks = {"pay": posting(server, "pay", effect="once", timeout=timeout, on_interrupt="wait")}
    cluster.write(job={"tasks": tasks})
    holds = [server.tool("pay").hold_next() for _ in range(2)]
    a = cluster.start("a", *SHORT_LEASE)
    for run in ("lost", "paid"):
        a.api("startRun", dag="job", run_id=run)
    holds[1].wait()
    b = cluster.start("b")
    a.daemon.process.kill()
    lost, paid = (b.api.ended(run).interrupt["id"] for run in ("lost", "paid"))

    assert "may still arrive until" in perdure.refusal("resolve", lost, "--not-ran")["message"]

    b.api("resolveInterrupt", paid, outcome="ran")
    eventually(
        lambda: b.api.request("resolveInterrupt", lost, outcome="not_ran").status == 200, "the hold's end"
    )
    assert [b.api.ended(run)["state"] for run in ("lost", "paid")] == ["success"] * 2
    assert sorted(posted(server, "pay")) == ["lost", "lost", "paid"]


@pytest.mark.parametrize("delivered", [True, False], ids=["reply", "request"])
@pytest.mark.parametrize("record", ["run_created", "step_began", "step_finished", "run_ended"])
def test_a_commit_that_is_cut_off_is_made_once(cluster, perdure, server, cable, record, delivered):
    cluster.write(job={"tasks": {"pay": posting(server, "pay", effect="once")}})
    a = cluster.start("a", url=cable.url)
    cable.break_at(record.encode(), delivered=delivered)

    status = a.api("startRun", dag="job", run_id="r1", wait="1m")

    assert cable.sprung.is_set() and status["state"] == "success" and posted(server, "pay") == ["r1"]
    assert perdure("export", "r1").out.count(f'"type":"{record}"') == 1 and perdure.json("verify")["ok"]
    assert a.daemon.events("lease_lost") == []


@pytest.mark.parametrize("how", ["fast", "immediate"])
def test_a_restart_of_postgresql_within_the_lease_costs_no_call(cluster, postgres, server, how):
    cluster.write(refunds=refund_dag(server))
    hold = server.tool("issue_refund").hold_next()
    a, b = cluster.start("a", "--lease", "5m"), cluster.start("b", "--lease", "5m")
    a.api("startRun", dag="refunds", run_id="r1")
    hold.wait()

    postgres.stop(how)
    hold.release()
    postgres.start()

    assert b.api.ended("r1")["state"] == "success"
    assert server.model().turns == [1, 2, 3] and server.tool("issue_refund").count == 1
    assert a.daemon.events("lease_lost") == []


def test_daemons_outlast_a_long_outage_and_can_be_stopped_during_it(cluster, postgres, server):
    cluster.write(refunds=refund_dag(server))
    server.model().hold_turn(3)
    a, b = cluster.start("a", *SHORT_LEASE, "--listen", "127.0.0.1:0"), cluster.start("b", *SHORT_LEASE)
    a.api("startRun", dag="refunds", run_id="r1")
    eventually(lambda: server.model().count == 3, "the last turn")

    postgres.stop()
    for machine in (a, b):
        machine.daemon.wait_for("waiting")
    b.daemon.stop()
    postgres.start()

    assert a.daemon.wait_for("ready", 2)["url"] == a.daemon.url
    assert a.api.ended("r1")["state"] == "success" and server.tool("issue_refund").count == 1
