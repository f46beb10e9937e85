"""`cancel`, `mark`, a DAG's timeout, and `clear` on a run that is going on."""

import pytest
from dags import posted, posting, refund_dag
from processes import is_alive
from replies import HANG_UP, Reply
from waiting import eventually


def start_and_hold_the_refund(perdure, server):
    dag = refund_dag(server)
    dag["tasks"]["report"] = posting(server, "report", depends_on="settle", trigger_rule="all_done")
    hold = server.tool("issue_refund").hold_next()
    perdure.serve({"refunds": dag})
    perdure.trigger("refunds")
    hold.wait()
    return hold


def test_cancel_records_the_refund_in_flight_and_retry_takes_the_run_up(perdure, server):
    refund = start_and_hold_the_refund(perdure, server)

    assert "cancel" in perdure.json("cancel", "r1")["reason"]
    refund.release()

    status = perdure.ended()
    assert {status["state"], *status.states.values()} == {"cancelled"} and status["interrupts"] == []
    assert (server.model().turns, server.tool("report").count) == ([1, 2], 0)
    perdure("retry", "r1", "--wait")
    assert (server.model().turns, server.tool("issue_refund").count) == ([1, 2, 3], 1)
    assert posted(server, "report") == ["r1"]
    assert perdure.refusal("cancel", "r1")["type"] == "ConflictError"


def test_cancel_kills_what_outlasts_the_grace_period(perdure):
    stubborn = {"shell": "trap '' TERM; sleep 300 & echo $! >> ../pids; wait", "retries": 3}
    perdure.serve({"job": {"tasks": {"work": stubborn}}}, "--grace", "50ms")
    perdure.trigger("job")
    (child,) = perdure.children("pids", 1)

    status = perdure.json("cancel", "r1", "--wait")

    assert (status["state"], status.task("work")["attempts"]) == ("cancelled", 1)
    eventually(lambda: not is_alive(child), "the child to die")


def test_a_live_clear_waits_for_the_refund_and_does_not_repeat_it(perdure, server):
    refund = start_and_hold_the_refund(perdure, server)

    clear = perdure.start("clear", "r1", "settle", "--wait", "--json")
    eventually(lambda: "stopping" in (perdure.status().task("settle")["reason"] or ""), "the task to stop")
    refund.release()

    status = clear.finish().json
    assert (status["state"], status["tasks"][0]["attempts"]) == ("success", 2)
    assert (server.tool("issue_refund").count, server.tool("report").count) == (1, 1)


def test_a_live_clear_gives_a_stuck_task_the_mended_file(perdure, server):
    hold = server.tool("stuck").hold_next()
    tasks = {"work": posting(server, "stuck"), "other": posting(server, "other")}
    perdure.serve({"job": {"tasks": tasks}}, "--grace", "50ms")
    perdure.trigger("job")
    hold.wait()
    perdure.wait_until("other", "success")
    perdure.write({"tasks": tasks | {"work": {"value": "mended"}}}, "dags/job.json")

    status = perdure.json("clear", "r1", "work", "--wait")

    assert (status.task("work")["output"], len(server.requests)) == ("mended", 2)


def test_a_run_that_outlasts_its_dags_timeout_fails_and_can_be_retried(perdure, server):
    server.tool("work").next(Reply("down", 503))
    tasks = {
        "work": posting(server, "work", retries=1, retry_delay="1h"),
        "report": posting(server, "report", depends_on="work", trigger_rule="all_done"),
    }
    perdure.serve({"job": {"timeout": "2s", "tasks": tasks}})

    status = perdure.trigger("job", "--wait", code=1)

    assert (status["state"], set(status.states.values())) == ("failed", {"cancelled"})
    assert "timeout" in status["failure"]["message"] and "timeout" in perdure("status", "r1").out
    assert server.tool("report").count == 0
    assert "failure" not in perdure.json("retry", "r1", "--wait")
    assert server.tool("report").count == 1


def test_a_dags_timeout_kills_without_a_grace_period(perdure):
    dag = {"timeout": "200ms", "tasks": {"work": {"shell": "trap '' TERM; sleep 300"}}}

    assert perdure.run(dag, "--grace", "1h", code=1).states == {"work": "cancelled"}


@pytest.fixture
def failed(perdure, server):
    """A run whose task `fetch` has failed, above `report`."""
    server.tool("fetch").always(Reply("gone", 404))
    report = posting(server, "report", "{{ tasks.fetch.output }}", depends_on="fetch")
    perdure.serve({"job": {"tasks": {"fetch": posting(server, "fetch"), "report": report}}})
    perdure.trigger("job", "--wait", code=1)


@pytest.mark.parametrize(("given", "output"), [('{"rows": 3}', {"rows": 3}), ("by hand", "by hand")])
def test_a_task_marked_success_hands_its_output_down(perdure, server, failed, given, output):
    status = perdure.json(
        "mark", "r1", "fetch", "success", "--output", given, "--note", "from a copy", "--wait"
    )

    assert status.task("fetch")["reason"] == f"marked by {status['created_by']}: from a copy"
    assert (posted(server, "report"), server.tool("fetch").count) == ([output], 1)


def test_a_task_marked_skipped_skips_those_below(perdure, server, failed):
    assert perdure.refusal("mark", "r1", "fetch", "running", code=2)["type"] == "UsageError"

    status = perdure.json("mark", "r1", "fetch", "skipped", "--wait")

    assert (status["state"], set(status.states.values())) == ("success", {"skipped"})
    assert server.tool("report").count == 0


def test_a_running_task_can_be_marked_failed(perdure, server):
    hold = server.tool("work").hold_next()
    perdure.serve({"job": {"tasks": {"work": posting(server, "work", retries=3)}}}, "--grace", "50ms")
    perdure.trigger("job")
    hold.wait()

    status = perdure.json("mark", "r1", "work", "failed", "--wait", code=1)

    assert (status["state"], status.error("work")["type"]) == ("failed", "MarkedFailedError")
    assert server.tool("work").count == 1


def test_mark_cannot_hide_an_unknown_outcome(perdure, server):
    server.tool("issue_refund").next(HANG_UP)
    perdure.run(refund_dag(server), code=1)

    assert "unknown" in perdure.refusal("mark", "r1", "settle", "success")["message"]
    assert perdure.status().interrupt["kind"] == "outcome_unknown"
