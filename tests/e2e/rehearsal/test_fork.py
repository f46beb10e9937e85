"""A fork asks the model what its source did not, and no effect of it reaches a receiver."""

import signal

from api import Api
from dags import LOOKUP, REFUND, posted, refund_dag, ticket_of, tickets_dag
from postgres import on_both_stores
from replies import asks, says
from waiting import eventually
from waits import follow, kill_and_serve, paying, save, short_lease

pytestmark = on_both_stores

SMALLER_REFUND = ("issue_refund", {"order": "17", "amount": 400})


def with_new_prompt(perdure, dag):
    dag["agents"]["support"]["instructions"] = "Settle the ticket. Be brief."
    return perdure.write(dag, "new.json")


def fork(perdure, *args, source="r1", run="f1", **how):
    return perdure.json("fork", source, "--run-id", run, *args, **how)


def statuses(perdure, task, run):
    return [step["status"] for step in perdure.journal(task, run)["steps"]]


def test_it_stops_at_a_new_effect_and_goes_on_with_a_pretend_result(perdure, server):
    dag = refund_dag(server)
    perdure.run(dag)
    server.model().script(asks(LOOKUP), asks(SMALLER_REFUND), says("Refunded 400."))

    stopped = fork(perdure, "--file", with_new_prompt(perdure, dag), code=1)
    done = fork(perdure, "--pretend", 'issue_refund={"id": "re=1"}', source="f1", run="f2")

    assert stopped.error("settle")["type"] == "ForkStoppedError"
    assert done.task("settle")["output"] == "Refunded 400."
    assert statuses(perdure, "settle", "f2") == ["copied", "copied", "copied", "pretended", "live"]
    assert server.model().turns == [1, 2, 3, 1, 2, 3]
    assert server.model().requests[-1].results[-1] == '{"id": "re=1"}'
    assert (server.tool("lookup_order").count, server.tool("issue_refund").arguments) == (1, [REFUND[1]])
    assert "It is a fork of run f1" in perdure("status", "f2").out
    assert perdure("runs").out.count("refunds (fork)") == 2
    shown = perdure("diff", "r1", "f2").out
    assert '-issue_refund {"amount":850,"order":"17"}\n  +issue_refund {"amount":400,"order":"17"}' in shown
    assert "-Refunded.\n  +Refunded 400." in shown
    perdure("verify")


def test_a_kill_costs_one_answer_and_makes_no_effect(perdure, server):
    dag = refund_dag(server)
    perdure.run(dag)
    daemon = perdure.serve({}, *short_lease(perdure))
    hold = server.model().hold_turn(2)
    following = perdure.start("fork", "r1", "--run-id", "f1", "--file", with_new_prompt(perdure, dag))
    hold.wait()
    following.signal(signal.SIGKILL)
    following.finish(None)

    kill_and_serve(perdure, daemon)

    assert perdure.ended("f1")["state"] == "success"
    assert server.model().turns == [1, 2, 3, 1, 2, 2, 3]
    assert (server.tool("lookup_order").count, server.tool("issue_refund").count) == (1, 1)
    assert perdure.json("diff", "r1", "f1")["changed"] == []


def test_a_fork_of_many_ends_with_how_many_changed(perdure, server):
    dag = tickets_dag(server, ["{{ params.ticket }}"]) | {"params": {"ticket": None}}
    for number in range(10):
        perdure.run(dag, "--param", f"ticket=T{number}", run=f"r{number}")
    server.model().script(
        lambda request: asks(("issue_refund", {"order": ticket_of(request).replace("T3", "all")}))(request),
        lambda request: says(f"Refunded {ticket_of(request).replace('T5', 'it')}."),
    )
    file = with_new_prompt(perdure, dag)

    shown = perdure("fork", "--file", file, "--since", "7d", code=1).out
    again = perdure.json("fork", "r5", "r6", "absent", "--file", file, code=1)

    rows = {line.split()[0]: line for line in shown.splitlines() if line.startswith("r")}
    assert list(rows) == [f"r{number}" for number in range(10)]
    assert "stopped" in rows["r3"] and rows["r5"].endswith("output")
    assert "2 of 10 runs changed, and 1 fork stopped" in shown
    assert [each.get("changed") for each in again["forks"]] == [["output"], [], None]
    assert server.tool("issue_refund").count == 10
    assert perdure.json("retry", "--state", "failed") == []


def test_plain_tasks_and_children_act_no_more(perdure, server):
    look = {"http": {"method": "GET", "url": server.tool("stock").url + "?item={{ params.item }}"}}
    parent = {
        "params": {"item": "a"},
        "tasks": {
            "look": look,
            "note": {"shell": "echo note >> ../ran"},
            "vendor": {"dag": "child", "params": {"item": "{{ params.item }}"}},
        },
    }
    child = {"params": {"item": None}, "tasks": {"pay": paying(server, "{{ params.item }} {{ run.id }}")}}
    save(perdure, False, parent=parent, child=child)
    follow(perdure, "parent")

    fork(perdure)
    changed = fork(perdure, "--param", "item=b", run="f2", code=1)

    assert changed.states == {"look": "success", "note": "success", "vendor": "failed"}
    assert changed.error("vendor")["type"] == "ForkStoppedError"
    assert (server.tool("stock").count, len(posted(server, "pay")), perdure.lines("ran")) == (2, 1, ["note"])
    tasks = perdure.json("diff", "r1", "f2")["tasks"]
    assert [task["id"] for task in tasks if task["changed"]] == ["look", "vendor", "vendor/pay"]


def test_a_live_script_runs_and_its_steps_do_not(perdure):
    script = "echo script >> ran; perdure step pay -- sh -c 'echo pay >> ran; echo paid'"
    perdure.run({"tasks": {"job": {"shell": script}}})
    changed = perdure.write({"tasks": {"job": {"shell": script + "; perdure step mail -- touch mailed"}}})

    assert "--live job" in perdure("fork", "r1").err
    assert fork(perdure, "--live", "job").task("job")["output"] == "paid"
    stopped = fork(perdure, "--live", "job", "--file", changed, run="f2", code=1)

    assert "--pretend 'mail=RESULT'" in stopped.error("job")["message"]
    assert perdure.lines("ran") == ["script", "pay", "script", "script"]
    assert not (perdure.folder / "mailed").exists()


def test_a_childs_task_is_live_only_by_its_own_name(perdure):
    parent = {"tasks": {"job": {"shell": "echo parent >> ran"}, "sub": {"dag": "child", "depends_on": "job"}}}
    save(perdure, False, parent=parent, child={"tasks": {"job": {"shell": "echo child >> ran"}}})
    follow(perdure, "parent")

    fork(perdure, "--live", "job")
    assert perdure.lines("dags/ran") == ["parent", "child", "parent"]

    fork(perdure, "--live", "sub/job", run="f2")
    assert perdure.lines("dags/ran") == ["parent", "child", "parent", "child"]


def test_a_live_script_is_given_the_failure_that_it_went_on_from(perdure):
    card = "perdure step card --on-error fail -- sh -c 'echo card >> ran; exit 1'"
    perdure.run({"tasks": {"job": {"shell": card + " || perdure step bank -- echo transferred"}}})

    assert fork(perdure, "--live", "job").task("job")["output"] == "transferred"
    assert perdure.lines("ran") == ["card"]


def test_it_fires_no_trigger_takes_no_signal_and_counts_as_no_failure(perdure, server):
    job = {
        "params": {"key": "a"},
        "tasks": {"paid": {"wait_for": {"signal": "s", "key": "{{ params.key }}"}}},
    }
    follower = {
        "triggers": {"after": {"run": {"dag": "job", "state": ["success", "failed"]}}},
        "tasks": {"note": {"value": 1}},
    }
    api = Api(perdure, {"job": job, "follower": follower})
    for key in "ab":
        api.local("sendSignal", name="s", key=key, payload=key)
    api.local.finish("job", "r1")

    copied = api.local("forkRun", "r1", run_id="f1", wait="30s")
    stopped = api.local("forkRun", "r1", run_id="f2", params={"key": "b"}, wait="30s")
    api.local.finish("job", "r2", params={"key": "b"})

    assert (copied["tasks"][0]["output"], copied["fork"], stopped["state"]) == ("a", {"of": "r1"}, "failed")
    assert api.local("diffRuns", "r1", "f2")["tasks"][0]["second"]["calls"][0]["outcome"] == "stopped"
    assert api.local("getJournal", "f1", "paid")["steps"][0]["copied_from"] == {"run_id": "r1", "step": 1}

    def followed():
        return sorted(api.local("getRun", run["run_id"])["created_by"][-2:] for run in followers())

    def followers():
        return api.local("listRuns", dag="follower")["runs"]

    eventually(lambda: "r2" in followed(), "the trigger")
    assert followed() == ["r1", "r2"]
    assert sum("fork" in run for run in api.local("listRuns")["runs"]) == 2
    assert 'perdure_runs_ended_total{state="failed"} 0' in api.local.request("getMetrics").body.decode()


def test_a_pretend_result_is_masked_and_a_purged_source_is_not_paid_for_again(perdure, server):
    dag = refund_dag(server)
    dag["tools"]["issue_refund"]["http"] = {
        "url": server.tool("issue_refund").url,
        "headers": {"X-Key": "{{ secrets.KEY }}"},
    }
    perdure.env["KEY"] = "a-long-secret-value"
    perdure.run(dag)
    server.model().script(asks(LOOKUP), asks(SMALLER_REFUND), says("Done."))
    fork(perdure, "--from-step", "3", "--pretend", "issue_refund=a-long-secret-value")
    assert "a-long-secret-value" not in perdure("export", "f1").out
    asked = server.model().count

    perdure("purge", "r1")

    assert perdure.refusal("fork", "r1")["type"] == "RunPurgedError"
    assert fork(perdure, source="f1", run="f2")["state"] == "success"
    assert "purged" in perdure.json("clear", "f1", code=1).error("settle")["message"]
    assert server.model().count == asked
