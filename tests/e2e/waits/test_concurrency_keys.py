"""Runs with one concurrency key take turns, through waits and restarts."""

from cluster import SHORT_LEASE
from dags import posted
from postgres import on_both_stores
from waiting import eventually
from waits import follow, idle, kill_and_serve, paying, save, short_lease


def tickets(server, limit=1):
    reply = {"wait_for": {"signal": "reply", "key": "{{ run.id }}"}, "depends_on": "open"}
    return {
        "params": {"customer": "ada"},
        "concurrency": {"key": "{{ params.customer }}", "limit": limit},
        "tasks": {"open": paying(server), "reply": reply},
    }


@on_both_stores
def test_the_key_is_held_through_a_wait_and_a_kill_and_handed_on_in_order(perdure, server):
    daemon = perdure.serve({"ticket": tickets(server)}, *short_lease(perdure))
    follow(perdure, "ticket", code=3)
    for run in ("z", "gone", "a"):
        perdure.trigger("ticket", run=run)
    follow(perdure, "ticket", "--param", "customer=bob", run="other", code=3)
    perdure("cancel", "gone")

    kill_and_serve(perdure, daemon)

    queued = perdure.status("z")
    assert (queued["state"], queued["concurrency"]["holders"]) == ("queued", ["r1"])
    assert queued["reason"] == 'waits for the concurrency key "ada", held by run r1'
    perdure("signal", "reply", "r1")
    idle(perdure, "z")
    assert posted(server, "pay") == ["r1", "other", "z"]
    perdure("cancel", "z")
    idle(perdure, "a")


@on_both_stores
def test_a_retried_run_goes_to_the_back_and_the_limit_can_be_higher(perdure, server):
    save(perdure, True, ticket=tickets(server, limit=2))
    for run in ("r1", "r2", "r3", "r4"):
        perdure.trigger("ticket", run=run)
    for run in ("r1", "r2"):
        idle(perdure, run)
    perdure("cancel", "r1")
    idle(perdure, "r3")

    assert perdure.json("retry", "r1")["concurrency"]["holders"] == ["r2", "r3"]

    perdure("signal", "reply", "r2")
    idle(perdure, "r4")
    assert perdure.status("r1")["state"] == "queued"


@on_both_stores
def test_a_follower_stays_until_its_run_has_had_its_turn(perdure, server):
    save(perdure, True, ticket=tickets(server))
    perdure("signal", "reply", "r2")
    follow(perdure, "ticket", code=3)
    following = perdure.start("trigger", "ticket", "--run-id", "r2", "--wait")
    eventually(lambda: "r2" in perdure.runs(), "r2 to be queued")
    perdure("signal", "reply", "r1")
    following.finish(0)


@on_both_stores
def test_with_no_daemon_a_queued_run_exits_with_3_and_is_resumed_later(perdure, server):
    save(perdure, False, ticket=tickets(server))
    follow(perdure, "ticket", code=3)
    assert "held by run r1" in follow(perdure, "ticket", run="r2", code=3)["reason"]
    perdure("signal", "reply", "r1")
    assert posted(server, "pay") == ["r1"]
    assert perdure.json("resume", "r2", code=3)["state"] == "waiting"


def test_a_key_that_is_empty_starts_nothing(perdure, server):
    save(perdure, False, ticket=tickets(server))
    refusal = perdure.refusal("run", "dags/ticket.json", "--param", "customer=", code=2)
    assert "params.customer, which is empty" in refusal["message"]


def test_three_daemons_keep_one_key_and_pass_signals_and_children_between_them(cluster, perdure, server):
    ticket = tickets(server)
    ticket["tasks"]["close"] = {"dag": "close", "params": {"run": "{{ run.id }}"}, "depends_on": "reply"}
    close = {"params": {"run": None}, "tasks": {"note": paying(server, "closed {{ params.run }}")}}
    cluster.write(ticket=ticket, close=close)
    machines = cluster.start_three(*SHORT_LEASE)
    runs = [f"r{number}" for number in range(6)]
    for number, run in enumerate(runs):
        machines[number % 3].api("startRun", dag="ticket", run_id=run)

    for run in reversed(runs):
        perdure("signal", "reply", run)

    assert machines[0].api.ended(runs[-1])["state"] == "success"
    assert posted(server, "pay") == [what for run in runs for what in (run, f"closed {run}")]
