"""Paging, the event stream and the metrics."""

import itertools
import signal

from api import QUICK, Api
from api_requests import Stage
from dags import refund_dag
from prometheus_client.parser import text_string_to_metric_families
from replies import provider_error
from waiting import eventually


def test_pages_of_runs_have_no_gap_or_repeat_while_runs_are_added(perdure):
    # A backfill makes its runs within one instant.
    api = Api(
        perdure, {"quick": QUICK, "daily": QUICK | {"schedule": "@daily", "end_date": "2021-01-01"}}
    ).local
    ticks = api("backfillDag", "daily", **{"from": "2020-01-01", "to": "2020-01-20"})["runs"]
    own = [api("startRun", dag="quick", run_id=f"r_{n}")["run_id"] for n in range(10)]

    pages = []
    for page in api.pages("listRuns", limit=3):
        pages.append(page["runs"])
        api("startRun", dag="quick")

    listed = [run["run_id"] for page in pages for run in page]
    assert [len(page) for page in pages] == [3] * 10
    assert listed[:10] == own[::-1]
    assert sorted(listed[10:]) == [tick["run_id"] for tick in ticks]


def test_filters_hold_on_every_page_and_counts_cover_the_dag(perdure, server):
    api = Stage(perdure, server).local
    runs = [api.finish(dag, f"{dag}{n}") for n in range(3) for dag in ("quick", "failing")]

    def listed(**query):
        return [run["run_id"] for page in api.pages("listRuns", limit=2, **query) for run in page["runs"]]

    assert listed(dag="failing") == listed(state="failed,cancelled") == ["failing2", "failing1", "failing0"]
    assert listed(state="success", since=runs[1]["created_at"]) == ["quick2", "quick1"]
    assert (len(listed(since="1h")), listed(dag="missing")) == (7, [])
    assert api("listRuns", limit=1, state="failed")["counts"] == {"success": 4, "failed": 3}
    assert api("listRuns", dag="failing")["counts"] == {"failed": 3}


def test_a_page_holds_100_unless_told_otherwise_and_1000_at_most(perdure):
    api = Api(perdure, {f"d{n:03}": QUICK for n in range(101)}).local

    assert [len(page["dags"]) for page in api.pages("listDags")] == [100, 1]
    assert [len(page["dags"]) for page in api.pages("listDags", limit=1000)] == [101]
    for name, limit in itertools.product(
        ("listRuns", "listDags", "listInterrupts", "listChanges"), (0, 1001)
    ):
        assert "1000" in api.refusal(400, name, limit=limit)["message"]


def test_pages_of_dags_have_no_gap_while_files_come_and_go(perdure):
    api = Api(perdure, {f"d{n}": QUICK for n in range(7)}).local
    pages = api.pages("listDags", limit=2)
    first = next(pages)

    perdure.write(QUICK, "dags/a.json")
    (perdure.folder / "dags" / "d2.json").unlink()
    now = ["a", "d0", "d1", "d3", "d4", "d5", "d6"]
    eventually(lambda: [dag["id"] for dag in api("listDags")["dags"]] == now, "the folder to be read")

    assert [dag["id"] for page in (first, *pages) for dag in page["dags"]] == now[1:]


def test_pages_of_interrupts_have_no_gap_while_some_are_raised_and_answered(perdure, server):
    api = Stage(perdure, server).local
    raised = [api.finish("lost", f"r{n}").interrupt["id"] for n in range(5)]

    listed = []
    for number, page in enumerate(api.pages("listInterrupts", limit=2, dag="lost")):
        listed += [interrupt["id"] for interrupt in page["interrupts"]]
        api("resolveInterrupt", listed[-1], outcome="ran")
        api.finish("lost", f"later{number}")

    assert listed == raised[::-1]
    assert len(api("listInterrupts")["interrupts"]) == 5
    assert api("listInterrupts", dag="quick") == {"interrupts": [], "next_cursor": None}


def test_the_stream_tells_a_run_in_order_and_replays_nothing(perdure, server):
    api = Api(perdure, {"refunds": refund_dag(server), "quick": QUICK})
    ci = api.caller("trigger", "ci")
    ci.finish("quick", "earlier")

    with ci.listen() as stream:
        ci("startRun", dag="refunds", run_id="r1")
        *events, released = stream.until(type="released")

    assert released == {"type": "released", "run_id": "r1", "dag": "refunds", "state": "success"}
    assert {event["run_id"] for event in events} == {"r1"}
    assert [(event["type"], event.get("state") or event["step"]) for event in events] == [
        ("run", "queued"),
        ("task", "queued"),
        ("task", "running"),
        *((kind, step) for step in range(1, 6) for kind in ("step_started", "step")),
        ("task", "success"),
        ("run", "success"),
    ]
    assert events[0]["caller"] == "ci"
    sequences = [event["sequence"] for event in events]
    assert sequences == sorted(set(sequences))
    assert ci("getLogs", "r1", "settle")["entries"] == events[1:-1]
    assert ci("getLogs", "r1", "settle", after=sequences[3])["entries"] == events[4:-1]


def test_a_stream_is_narrowed_by_run_and_has_output_only_for_a_named_task(perdure):
    said = "one\n\nevent: run\rdata: {}\n"
    tasks = {name: {"shell": "cat >&2", "stdin": said} for name in ("first", "second")}
    api = Api(perdure, {"talk": {"tasks": tasks}}).local

    with api.listen(run="r2") as whole, api.listen(run="r2", task="first") as narrow:
        api.finish("talk", "r1")
        api.finish("talk", "r2")
        of_run, of_task = whole.until(type="released"), narrow.until(type="released")

    assert {event["run_id"] for event in of_run + of_task} == {"r2"}
    assert {event["type"] for event in of_run} == {"run", "task", "released"}
    assert {event.get("task") for event in of_task} == {None, "first"}
    assert "".join(event["message"] for event in of_task if event["type"] == "output") == said


def test_a_draining_daemon_answers_reads_refuses_changes_and_then_ends_its_streams(perdure, server):
    held = server.tool("pay").hold_next()
    api = Api(perdure, {"pay": {"tasks": {"pay": {"http": {"url": server.tool("pay").url, "body": {}}}}}})
    admin = api.caller("admin")
    admin("startRun", dag="pay", run_id="r1")
    held.wait()

    with admin.listen() as stream:
        api.daemon.process.signal(signal.SIGTERM)
        eventually(lambda: api.stranger("getHealth")["status"] == "draining", "the drain to begin")
        assert admin.refusal(503, "startRun", dag="pay")["type"] == "StoreBusyError"
        assert admin("getRun", "r1")["state"] == "running"
        held.release()

        assert ("task", "success") in [(event["type"], event.get("state")) for event in stream]
    api.daemon.process.finish()


def metrics_of(client):
    """Each sample's value by its name and the value of its label."""
    families = list(text_string_to_metric_families(client.request("getMetrics").body.decode()))
    assert all(family.documentation and family.type in ("counter", "gauge") for family in families)
    samples = [sample for family in families for sample in family.samples]
    values = {(each.name.removeprefix("perdure_"), *each.labels.values()): each.value for each in samples}
    assert len(values) == len(samples) and all(each.name.startswith("perdure_") for each in samples)
    return values


def test_the_metrics_count_what_happened(perdure, server):
    pooled = {"tasks": {name: {"http": {"url": server.tool("slow").url}, "pool": "gpu"} for name in "abc"}}
    dags = {"refunds": refund_dag(server, retries=1), "pooled": pooled, "broken": {"tasks": {"a": {}}}}
    server.model().at_turn(2, provider_error(500))
    held = server.tool("slow").hold_next()
    api = Api(perdure, dags)
    viewer = api.caller("viewer")
    at_first = metrics_of(viewer)

    api.local.finish("refunds", "r1")
    api.local("startRun", dag="pooled")
    held.wait()

    now = metrics_of(viewer)
    assert {key for key, value in at_first.items() if value} == {("dags",), ("dag_files_broken",)}
    by_model = {key: now.pop(key) for key in list(now) if key[0].startswith("usage_")}
    assert by_model == {
        ("usage_calls_total", "refunds", "main"): 3,
        ("usage_tokens_total", "refunds", "main", "input"): 30,
        ("usage_tokens_total", "refunds", "main", "output"): 9,
        ("usage_tokens_total", "refunds", "main", "cached"): 0,
        ("usage_cost_total", "refunds", "main"): 0,
    }
    assert {key for key in now if key[0].endswith("_total")} <= at_first.keys()
    assert now.pop(("journal_records_total",)) > 0
    assert {key: value for key, value in now.items() if value} == {
        ("dags",): 2,
        ("dag_files_broken",): 1,
        ("runs", "success"): 1,
        ("runs", "running"): 1,
        ("tasks", "running"): 1,
        ("tasks", "queued"): 2,
        ("pool_slots", "gpu"): 1,
        ("pool_running", "gpu"): 1,
        ("pool_queued", "gpu"): 2,
        ("runs_ended_total", "success"): 1,
        ("tasks_ended_total", "success"): 1,
        ("task_retries_total",): 1,
        ("steps_total", "succeeded"): 5,
        ("steps_total", "failed"): 1,
        ("model_calls_total",): 3,
        ("model_tokens_total", "input"): 30,
        ("model_tokens_total", "output"): 9,
    }
    assert viewer("listPools")["pools"] == [{"name": "gpu", "size": 1, "running": 1, "queued": 2}]
